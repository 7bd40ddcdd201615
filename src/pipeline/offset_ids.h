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
	/* Without the shift, offsets at some regular strides would crowd together. */
	return ((offset ^ offset >> 5) * UINT64_C(0x9e3779b97f4a7c15) >> 40) & ids->mask;
}

static PM_ALWAYS_INLINE void pm_offset_ids_prefetch(const struct pm_offset_ids *ids,
						    uint64_t offset)
{
	if (ids->slots)
		pm_prefetch(&ids->slots[pm_offset_ids_home(ids, offset)]);
}

/** Finds what lies in its first slot, as the hot offsets do. There are slots. */
static inline bool pm_offset_ids_find_at_home(const struct pm_offset_ids *ids, uint64_t offset,
					      uint32_t *out)
{
	struct pm_offset_id home = ids->slots[pm_offset_ids_home(ids, offset)];
	*out = home.id_plus_one - 1;
	return home.offset == offset && home.id_plus_one;
}

/** The slow half of pm_offset_ids_find(). Returns the id plus one, or 0. */
uint32_t pm_offset_ids_search(struct pm_offset_ids ids, uint64_t offset);

/** May rearrange the slots, but leaves @ids itself as it is. */
static inline bool pm_offset_ids_find(const struct pm_offset_ids *ids, uint64_t offset,
				      uint32_t *out)
{
	if (PM_UNLIKELY(!ids->slots))
		return false;
	struct pm_offset_id home = ids->slots[pm_offset_ids_home(ids, offset)];
	if (PM_UNLIKELY(home.offset != offset))
		home.id_plus_one = pm_offset_ids_search(*ids, offset);
	*out = home.id_plus_one - 1;
	return home.id_plus_one;
}

/** @offset is not there yet. */
struct pm_error *pm_offset_ids_add(struct pm_offset_ids *ids, uint32_t offset, uint32_t id);
void pm_offset_ids_fini(struct pm_offset_ids *ids);

#endif
