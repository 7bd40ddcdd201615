#include "pipeline/offset_ids.h"

#include "base/memory.h"

#define FIRST_SLOTS 8
/* A collision costs a mispredicted jump, so the slots are kept sparse. */
#define SLOTS_PER_ENTRY 4

static struct pm_error *grow(struct pm_offset_ids *ids)
{
	uint32_t capacity = ids->slots ? 2 * (ids->mask + 1) : FIRST_SLOTS;
	struct pm_offset_ids grown = { pm_memory_table(capacity, sizeof(*grown.slots)),
				       capacity - 1, ids->count };
	PM_TRY_ALLOC(grown.slots);
	for (size_t i = 0; ids->slots && i <= ids->mask; i++) {
		if (ids->slots[i].id_plus_one)
			*pm_offset_ids_slot(&grown, ids->slots[i].offset) = ids->slots[i];
	}
	free(ids->slots);
	*ids = grown;
	return NULL;
}

struct pm_error *pm_offset_ids_add(struct pm_offset_ids *ids, uint32_t offset, uint32_t id)
{
	if (SLOTS_PER_ENTRY * ids->count >= ids->mask)
		PM_TRY(grow(ids));
	*pm_offset_ids_slot(ids, offset) = (struct pm_offset_id){ offset, id + 1 };
	ids->count++;
	return NULL;
}

void pm_offset_ids_fini(struct pm_offset_ids *ids)
{
	free(ids->slots);
	*ids = (struct pm_offset_ids){ 0 };
}
