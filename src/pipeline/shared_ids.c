#include "pipeline/shared_ids.h"

#include "base/hash.h"
#include "base/memory.h"

#include <stdatomic.h>

#define FIRST_SLOTS 1024
#define MAX_SLOTS (1 << 18)

/** It is written once, its owner last. */
struct slot {
	_Atomic(const void *) owner;
	uint32_t offset;
	uint32_t id;
};

struct pm_shared_id_table {
	struct pm_shared_id_table *smaller; /* which a reader may still be in */
	size_t capacity;
	size_t count;
	struct slot slots[];
};

/** The slot of the key, or a free one. *@out_owner is its owner as it was seen. */
static struct slot *probe(struct pm_shared_id_table *table, const void *owner, uint32_t offset,
			  const void **out_owner)
{
	for (size_t i = pm_hash_pair((uintptr_t)owner, offset);; i++) {
		struct slot *slot = &table->slots[i & (table->capacity - 1)];
		*out_owner = atomic_load_explicit(&slot->owner, memory_order_acquire);
		if (!*out_owner || (*out_owner == owner && slot->offset == offset))
			return slot;
	}
}

bool pm_shared_ids_find(const struct pm_shared_ids *ids, const void *owner, uint64_t offset,
			uint32_t *out)
{
	struct pm_shared_id_table *table = ids->table;
	const void *found = NULL;
	const struct slot *slot = table && offset <= UINT32_MAX ?
					  probe(table, owner, (uint32_t)offset, &found) :
					  NULL;
	if (found)
		*out = slot->id;
	return found;
}

static void put(struct pm_shared_id_table *table, const void *owner, uint32_t offset, uint32_t id)
{
	const void *found;
	struct slot *slot = probe(table, owner, offset, &found);
	if (found)
		return;
	slot->offset = offset;
	slot->id = id;
	atomic_store_explicit(&slot->owner, owner, memory_order_release);
	table->count++;
}

static struct pm_error *grow(struct pm_shared_ids *ids)
{
	struct pm_shared_id_table *old = ids->table;
	size_t capacity = old ? 4 * old->capacity : FIRST_SLOTS;
	struct pm_shared_id_table *table =
		pm_memory_table(1, sizeof(*table) + capacity * sizeof(*table->slots));
	PM_TRY_ALLOC(table);
	table->smaller = old;
	table->capacity = capacity;
	for (size_t i = 0; old && i < old->capacity; i++) {
		const struct slot *slot = &old->slots[i];
		if (slot->owner)
			put(table, slot->owner, slot->offset, slot->id);
	}
	ids->table = table;
	return NULL;
}

struct pm_error *pm_shared_ids_add(struct pm_shared_ids *ids, const void *owner, uint64_t offset,
				   uint32_t id)
{
	const struct pm_shared_id_table *table = ids->table;
	bool is_full = !table || table->count == table->capacity / 2;
	if (offset > UINT32_MAX || (is_full && table && table->capacity == MAX_SLOTS))
		return NULL;
	if (is_full)
		PM_TRY(grow(ids));
	put(ids->table, owner, (uint32_t)offset, id);
	return NULL;
}

void pm_shared_ids_fini(struct pm_shared_ids *ids)
{
	for (struct pm_shared_id_table *smaller, *table = ids->table; table; table = smaller) {
		smaller = table->smaller;
		free(table);
	}
	ids->table = NULL;
}
