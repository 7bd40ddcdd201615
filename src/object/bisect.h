/* Binary search in an array of structs that is sorted by a 64-bit member. */
#ifndef PM_OBJECT_BISECT_H
#define PM_OBJECT_BISECT_H

#include "base/cursor.h"

/** How many of the first @count @items have a @member of at most @key. */
#define PM_COUNT_UP_TO(items, count, member, key)                                                  \
	pm_count_up_to((items), (count), sizeof(*(items)), offsetof(__typeof__(*(items)), member), \
		       (key))

static inline size_t pm_count_up_to(const void *items, size_t count, size_t item_size,
				    size_t member_offset, uint64_t key)
{
	size_t low = 0;
	while (low < count) {
		size_t middle = low + (count - low) / 2;
		if (pm_load_u64((const char *)items + middle * item_size + member_offset, false) <=
		    key)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

#endif
