#include "base/vector.h"

#include "base/memory.h"

struct pm_error *pm_vector_grow(void *items_address, size_t *capacity, size_t wanted,
				size_t item_size)
{
	size_t grown = PM_MAX(wanted, *capacity + *capacity / 2 + 4);
	if (grown < SIZE_MAX / item_size)
		grown = pm_memory_good_size(grown * item_size) / item_size;
	void *items;
	memcpy(&items, items_address, sizeof(items));
	items = reallocarray(items, grown, item_size);
	PM_TRY_ALLOC(items);
	pm_memory_prefer_huge_pages(items, grown * item_size);
	memcpy(items_address, &items, sizeof(items));
	*capacity = grown;
	return NULL;
}

struct pm_error *pm_vector_resize(void *items_address, size_t *count, size_t *capacity,
				  size_t wanted, size_t item_size)
{
	PM_TRY(pm_vector_reserve(items_address, capacity, wanted, item_size));
	if (wanted > *count) {
		char *items;
		memcpy(&items, items_address, sizeof(items));
		memset(items + *count * item_size, 0, (wanted - *count) * item_size);
	}
	*count = wanted;
	return NULL;
}
