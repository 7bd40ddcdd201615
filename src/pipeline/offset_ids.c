#include "pipeline/offset_ids.h"

#include "base/memory.h"

#define FIRST_SLOTS 8
/* A collision costs a mispredicted jump, so the slots are kept sparse. */
#define SLOTS_PER_ENTRY 4

/** The slot that holds @offset, or the free one where it belongs. */
static struct pm_offset_id *slot_of(const struct pm_offset_ids *ids, uint64_t offset)
{
	size_t i = pm_offset_ids_home(ids, offset);
	while (ids->slots[i].offset != offset && ids->slots[i].id_plus_one)
		i = (i + 1) & ids->mask;
	return &ids->slots[i];
}

/** What is found moves to its home, so that the few hot offsets seldom come here. */
uint32_t pm_offset_ids_search(struct pm_offset_ids ids, uint64_t offset)
{
	struct pm_offset_id *home = &ids.slots[pm_offset_ids_home(&ids, offset)];
	struct pm_offset_id *slot = slot_of(&ids, offset);
	struct pm_offset_id found = *slot;
	if (found.id_plus_one) {
		*slot = *home;
		*home = found;
	}
	return found.id_plus_one;
}

static struct pm_error *grow(struct pm_offset_ids *ids)
{
	uint32_t capacity = ids->slots ? 2 * (ids->mask + 1) : FIRST_SLOTS;
	struct pm_offset_ids grown = { pm_memory_table(capacity, sizeof(*grown.slots)),
				       capacity - 1, ids->count };
	PM_TRY_ALLOC(grown.slots);
	for (size_t i = 0; ids->slots && i <= ids->mask; i++) {
		if (ids->slots[i].id_plus_one)
			*slot_of(&grown, ids->slots[i].offset) = ids->slots[i];
	}
	free(ids->slots);
	*ids = grown;
	return NULL;
}

struct pm_error *pm_offset_ids_add(struct pm_offset_ids *ids, uint32_t offset, uint32_t id)
{
	if (SLOTS_PER_ENTRY * ids->count >= ids->mask)
		PM_TRY(grow(ids));
	*slot_of(ids, offset) = (struct pm_offset_id){ offset, id + 1 };
	ids->count++;
	return NULL;
}

void pm_offset_ids_fini(struct pm_offset_ids *ids)
{
	free(ids->slots);
	*ids = (struct pm_offset_ids){ 0 };
}
