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

static inline struct pm_error *add_hashed(struct pm_interner *interner, uint32_t hash,
					  const void *bytes, size_t size, uint32_t *out)
{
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

struct pm_error *pm_interner_add(struct pm_interner *interner, const void *bytes, size_t size,
				 uint32_t *out)
{
	return add_hashed(interner, (uint32_t)pm_hash_bytes(bytes, size), bytes, size, out);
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

/** Each step needs what the one before has loaded: slots, then keys, then their bytes. */
static PM_ALWAYS_INLINE void prefetch_group(const struct pm_interner *interner,
					    const struct pm_hashed_key *keys, size_t count)
{
	const struct pm_interned *matches[PM_INTERNER_GROUP + 1];
	size_t match_count = 0;
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(pm_id_index_home(&interner->index, keys[i].hash));
	for (size_t i = 0; i < count; i++) {
		const struct pm_id_slot *slot = pm_id_index_home(&interner->index, keys[i].hash);
		if (slot->hash != keys[i].hash)
			slot = pm_id_index_home(&interner->index, keys[i].hash + 1);
		bool is_match = slot->id_plus_one && slot->hash == keys[i].hash;
		matches[match_count] = &interner->keys.items[is_match ? slot->id_plus_one - 1 : 0];
		__builtin_prefetch(matches[match_count]);
		match_count += is_match;
	}
	for (size_t i = 0; i < match_count; i++)
		pm_prefetch_bytes(matches[i]->bytes, matches[i]->size);
}

struct pm_error *pm_interner_add_group(struct pm_interner *interner,
				       const struct pm_hashed_key *keys, size_t count,
				       uint32_t *out_ids)
{
	if (interner->keys.count)
		prefetch_group(interner, keys, count);
	for (size_t i = 0; i < count; i++)
		PM_TRY(add_hashed(interner, keys[i].hash, keys[i].bytes, keys[i].size,
				  &out_ids[i]));
	return NULL;
}

void pm_interner_fini(struct pm_interner *interner)
{
	PM_VECTOR_FINI(&interner->keys);
	pm_id_index_fini(&interner->index);
	pm_arena_fini(&interner->arena);
	*interner = (struct pm_interner){ 0 };
}
