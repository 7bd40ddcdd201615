#include "base/interner.h"

static inline bool has_bytes(const void *keys, uint32_t id, const void *wanted)
{
	const struct pm_interned *key = (const struct pm_interned *)keys + id;
	const struct pm_interned *other = wanted;
	return key->size == other->size &&
	       (key->size == 0 || memcmp(key->bytes, other->bytes, key->size) == 0);
}

static inline struct pm_id_slot *probe(const struct pm_interner *interner, uint32_t hash,
				       const void *bytes, size_t size)
{
	return pm_id_index_find(&interner->index, hash, has_bytes, interner->keys.items,
				&(struct pm_interned){ bytes, size });
}

struct pm_error *pm_interner_add(struct pm_interner *interner, const void *bytes, size_t size,
				 uint32_t *out)
{
	uint32_t hash = (uint32_t)pm_hash_bytes(bytes, size);
	PM_TRY(pm_id_index_reserve(&interner->index, interner->keys.count + 1));
	struct pm_id_slot *slot = probe(interner, hash, bytes, size);
	if (!slot->id_plus_one) {
		const void *copy = pm_arena_copy(&interner->arena, bytes, size);
		PM_TRY_ALLOC(copy);
		PM_TRY(PM_VECTOR_PUSH(&interner->keys, (struct pm_interned){ copy, size }));
		*slot = (struct pm_id_slot){ hash, pm_interner_count(interner) };
	}
	*out = slot->id_plus_one - 1;
	return NULL;
}

bool pm_interner_find(const struct pm_interner *interner, const void *bytes, size_t size,
		      uint32_t *out)
{
	if (!interner->index.capacity)
		return false;
	const struct pm_id_slot *slot =
		probe(interner, (uint32_t)pm_hash_bytes(bytes, size), bytes, size);
	if (slot->id_plus_one)
		*out = slot->id_plus_one - 1;
	return slot->id_plus_one != 0;
}

void pm_interner_fini(struct pm_interner *interner)
{
	PM_VECTOR_FINI(&interner->keys);
	pm_id_index_fini(&interner->index);
	pm_arena_fini(&interner->arena);
	*interner = (struct pm_interner){ 0 };
}
