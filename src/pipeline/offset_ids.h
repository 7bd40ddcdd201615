/*
 * The ids that one thread knows for offsets into one module. Every frame is looked up here, so an
 * entry is only eight bytes and offsets past 4 GiB are never found. All zeros is empty.
 */
#ifndef PM_PIPELINE_OFFSET_IDS_H
#define PM_PIPELINE_OFFSET_IDS_H

#include "base/error.h"

struct pm_offset_id {
	uint32_t offset;
	uint32_t id_plus_one; /* 0 in a free slot */
};

struct pm_offset_ids {
	struct pm_offset_id *slots;
	uint32_t mask;
	uint32_t count;
};

static inline size_t pm_offset_ids_home(const struct pm_offset_ids *ids, uint64_t offset)
{
	return (offset * UINT64_C(0x9e3779b97f4a7c15) >> 40) & ids->mask;
}

static PM_ALWAYS_INLINE void pm_offset_ids_prefetch(const struct pm_offset_ids *ids,
						    uint64_t offset)
{
	if (ids->slots)
		__builtin_prefetch(&ids->slots[pm_offset_ids_home(ids, offset)]);
}

/** The slot that holds @offset, or the free one where it belongs. @ids has slots. */
static inline struct pm_offset_id *pm_offset_ids_slot(const struct pm_offset_ids *ids,
						      uint64_t offset)
{
	size_t i = pm_offset_ids_home(ids, offset);
	while (PM_UNLIKELY(ids->slots[i].offset != offset) && ids->slots[i].id_plus_one)
		i = (i + 1) & ids->mask;
	return &ids->slots[i];
}

static inline bool pm_offset_ids_find(const struct pm_offset_ids *ids, uint64_t offset,
				      uint32_t *out)
{
	uint32_t id_plus_one = ids->slots ? pm_offset_ids_slot(ids, offset)->id_plus_one : 0;
	*out = id_plus_one - 1;
	return id_plus_one;
}

/** @offset is not there yet. */
struct pm_error *pm_offset_ids_add(struct pm_offset_ids *ids, uint32_t offset, uint32_t id);
void pm_offset_ids_fini(struct pm_offset_ids *ids);

#endif
