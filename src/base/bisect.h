/* Binary search in an array of structs that is sorted by a 64-bit member. */
#ifndef PM_BASE_BISECT_H
#define PM_BASE_BISECT_H

#include "base/cursor.h"

/** How many of the first @count @items have a @member of at most @key. */
#define PM_COUNT_UP_TO(items, count, member, key)                                                  \
	pm_count_up_to((items), (count), sizeof(*(items)), offsetof(__typeof__(*(items)), member), \
		       (key))

static inline size_t pm_count_up_to(const void *items, size_t count, size_t item_size,
				    size_t member_offset, uint64_t key)
{
	if (!count)
		return 0;
	/* No step branches on the data, which could not be predicted. */
	const char *members = (const char *)items + member_offset;
	size_t low = 0;
	for (; count > 1; count -= count / 2) {
		size_t middle = low + count / 2;
		low = pm_load_u64(members + middle * item_size, false) <= key ? middle : low;
	}
	return low + (pm_load_u64(members + low * item_size, false) <= key);
}

/** The same for keys that mostly rise by small steps. *@hint keeps the last result, or anything. */
#define PM_COUNT_UP_TO_NEAR(items, count, member, key, hint)    \
	pm_count_up_to_near((items), (count), sizeof(*(items)), \
			    offsetof(__typeof__(*(items)), member), (key), (hint))

static inline size_t pm_count_up_to_near(const void *items, size_t count, size_t item_size,
					 size_t member_offset, uint64_t key, size_t *hint)
{
	enum { NEAR = 2 };
	size_t first = *hint - 1;
	if (first < count) {
		size_t tried = PM_MIN(count - first, 1 + NEAR);
		size_t found = pm_count_up_to((const char *)items + first * item_size, tried,
					      item_size, member_offset, key);
		if (found && (found < tried || first + found == count))
			return *hint = first + found;
	}
	return *hint = pm_count_up_to(items, count, item_size, member_offset, key);
}

#endif
