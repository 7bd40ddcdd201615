#include "base/id_index.h"

#include "base/memory.h"

#define MAX_IDS (UINT32_C(1) << 31)

struct pm_error *pm_id_index_grow(struct pm_id_index *index, size_t count)
{
	if (count > MAX_IDS)
		return pm_error_new(PM_ELIMIT, "more than %u distinct entries in one table",
				    MAX_IDS);
	struct pm_id_index grown = { .capacity = 8 };
	while (grown.capacity / 2 < count)
		grown.capacity *= 2;
	PM_TRY_ALLOC(grown.slots = pm_memory_table(grown.capacity, sizeof(*grown.slots)));
	for (size_t old = 0; old < index->capacity; old++) {
		if (!index->slots[old].id_plus_one)
			continue;
		uint32_t place = index->slots[old].hash;
		while (pm_id_index_home(&grown, place)->id_plus_one)
			place++;
		*pm_id_index_home(&grown, place) = index->slots[old];
	}
	free(index->slots);
	*index = grown;
	return NULL;
}

void pm_id_index_fini(struct pm_id_index *index)
{
	free(index->slots);
	*index = (struct pm_id_index){ 0 };
}
