/*
 * Finds ids by the hashes of their keys, which stay in the owner's own table. The owner makes room,
 * looks for the slot, and fills it if it is free. All zeros is an empty one.
 */
#ifndef PM_BASE_ID_INDEX_H
#define PM_BASE_ID_INDEX_H

#include "base/error.h"

struct pm_id_slot {
	uint32_t hash;
	uint32_t id_plus_one; /* 0 in a free slot */
};

struct pm_id_index {
	struct pm_id_slot *slots;
	size_t capacity; /* a power of two */
};

/** Whether the key of @id in @table is @wanted. */
typedef bool pm_id_matcher(const void *table, uint32_t id, const void *wanted);

/** The slow path of pm_id_index_reserve(). */
struct pm_error *pm_id_index_grow(struct pm_id_index *index, size_t count);
void pm_id_index_fini(struct pm_id_index *index);

/** Makes room for @count ids in all. */
PM_MUST_CHECK static inline struct pm_error *pm_id_index_reserve(struct pm_id_index *index,
								 size_t count)
{
	return PM_UNLIKELY(count > index->capacity / 2) ? pm_id_index_grow(index, count) : NULL;
}

/** Where the search for @hash starts. The index has slots. */
static inline struct pm_id_slot *pm_id_index_home(const struct pm_id_index *index, uint32_t hash)
{
	return &index->slots[hash & (index->capacity - 1)];
}

/** The slot of @wanted, or the free one where it belongs. The index has slots. */
static PM_ALWAYS_INLINE struct pm_id_slot *pm_id_index_find(const struct pm_id_index *index,
							    uint32_t hash, pm_id_matcher *matches,
							    const void *table, const void *wanted)
{
	for (uint32_t place = hash;; place++) {
		struct pm_id_slot *slot = pm_id_index_home(index, place);
		if (!slot->id_plus_one ||
		    (slot->hash == hash && matches(table, slot->id_plus_one - 1, wanted)))
			return slot;
	}
}

#endif
