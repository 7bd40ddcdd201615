/* A typed growable array. All zeros is an empty one. */
#ifndef PM_BASE_VECTOR_H
#define PM_BASE_VECTOR_H

#include "base/error.h"

#define PM_VECTOR(type)          \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/** Makes room for @wanted items in all. Yields an error or NULL. Growth moves the items. */
#define PM_VECTOR_RESERVE(vector, wanted)                                          \
	pm_vector_reserve((void *)&(vector)->items, &(vector)->capacity, (wanted), \
			  sizeof(*(vector)->items))

/** Appends a value, which may be a compound literal. Yields an error or NULL. */
#define PM_VECTOR_PUSH(vector, ...)                                                            \
	__extension__({                                                                        \
		struct pm_error *push_error_ = PM_VECTOR_RESERVE(vector, (vector)->count + 1); \
		if (!push_error_) {                                                            \
			(vector)->items[(vector)->count] = (__VA_ARGS__);                      \
			(vector)->count++;                                                     \
		}                                                                              \
		push_error_;                                                                   \
	})

/** Sets the count; new items are zero. Yields an error or NULL. */
#define PM_VECTOR_RESIZE(vector, wanted)                                                  \
	pm_vector_resize((void *)&(vector)->items, &(vector)->count, &(vector)->capacity, \
			 (wanted), sizeof(*(vector)->items))

#define PM_VECTOR_SORT(vector, compare) \
	pm_sort((vector)->items, (vector)->count, sizeof(*(vector)->items), compare)

#define PM_VECTOR_FINI(vector) \
	(free((void *)(vector)->items), (void)memset((vector), 0, sizeof(*(vector))))

/** Loops with @item pointing at each item. The vector must not grow meanwhile. */
#define PM_VECTOR_EACH(item, vector)                               \
	for (__typeof__(*(vector)->items) *item = (vector)->items; \
	     item && item < (vector)->items + (vector)->count; item++)

struct pm_error *pm_vector_grow(void *items_address, size_t *capacity, size_t wanted,
				size_t item_size);
PM_MUST_CHECK struct pm_error *pm_vector_resize(void *items_address, size_t *count,
						size_t *capacity, size_t wanted, size_t item_size);

PM_MUST_CHECK static inline struct pm_error *
pm_vector_reserve(void *items_address, size_t *capacity, size_t wanted, size_t item_size)
{
	if (PM_LIKELY(wanted <= *capacity))
		return NULL;
	return pm_vector_grow(items_address, capacity, wanted, item_size);
}

/** qsort() that accepts the NULL of an empty array. */
static inline void pm_sort(void *items, size_t count, size_t item_size,
			   int (*compare)(const void *, const void *))
{
	if (count > 1)
		qsort(items, count, item_size, compare);
}

static inline void pm_sort_with(void *items, size_t count, size_t item_size,
				int (*compare)(const void *, const void *, void *), void *context)
{
	if (count > 1)
		qsort_r(items, count, item_size, compare, context);
}

#endif
