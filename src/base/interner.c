#include "base/interner.h"

#include "base/memory.h"

#define MAX_KEYS (UINT32_C(1) << 31)

struct pm_interner_slot {
	uint32_t hash;
	uint32_t id_plus_one; /* 0 in a free slot */
};

/** The slot that holds the key, or the free one where it belongs. */
static struct pm_interner_slot *probe(const struct pm_interner *interner, uint32_t hash,
				      const void *bytes, size_t size)
{
	size_t mask = interner->capacity - 1;
	for (size_t i = hash & mask;; i = (i + 1) & mask) {
		struct pm_interner_slot *slot = &interner->slots[i];
		if (!slot->id_plus_one)
			return slot;
		if (slot->hash != hash)
			continue;
		const struct pm_interned *key = &interner->keys.items[slot->id_plus_one - 1];
		if (key->size == size && (size == 0 || memcmp(key->bytes, bytes, size) == 0))
			return slot;
	}
}

static struct pm_error *grow(struct pm_interner *interner, size_t count)
{
	if (count > MAX_KEYS)
		return pm_error_new(PM_ELIMIT, "more than %u distinct entries in one table",
				    MAX_KEYS);
	size_t capacity = 8;
	while (capacity / 2 < count)
		capacity *= 2;
	struct pm_interner_slot *slots = pm_memory_table(capacity, sizeof(*slots));
	PM_TRY_ALLOC(slots);
	for (size_t old = 0; old < interner->capacity; old++) {
		if (!interner->slots[old].id_plus_one)
			continue;
		size_t i = interner->slots[old].hash & (capacity - 1);
		while (slots[i].id_plus_one)
			i = (i + 1) & (capacity - 1);
		slots[i] = interner->slots[old];
	}
	free(interner->slots);
	interner->slots = slots;
	interner->capacity = capacity;
	return NULL;
}

static inline struct pm_error *add_hashed(struct pm_interner *interner, uint32_t hash,
					  const void *bytes, size_t size, uint32_t *out)
{
	if (interner->keys.count >= interner->capacity / 2)
		PM_TRY(grow(interner, interner->keys.count + 1));
	struct pm_interner_slot *slot = probe(interner, hash, bytes, size);
	if (!slot->id_plus_one) {
		const void *copy = pm_arena_copy(&interner->arena, bytes, size);
		PM_TRY_ALLOC(copy);
		PM_TRY(PM_VECTOR_PUSH(&interner->keys, (struct pm_interned){ copy, size }));
		*slot = (struct pm_interner_slot){ hash, pm_interner_count(interner) };
	}
	*out = slot->id_plus_one - 1;
	return NULL;
}

struct pm_error *pm_interner_add(struct pm_interner *interner, const void *bytes, size_t size,
				 uint32_t *out)
{
	return add_hashed(interner, (uint32_t)pm_hash_bytes(bytes, size), bytes, size, out);
}

struct pm_error *pm_interner_reserve(struct pm_interner *interner, size_t count)
{
	PM_TRY(PM_VECTOR_RESERVE(&interner->keys, count));
	return count > interner->capacity / 2 ? grow(interner, count) : NULL;
}

bool pm_interner_find(const struct pm_interner *interner, const void *bytes, size_t size,
		      uint32_t *out)
{
	if (!interner->capacity)
		return false;
	const struct pm_interner_slot *slot =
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
	size_t mask = interner->capacity - 1;
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(&interner->slots[keys[i].hash & mask]);
	for (size_t i = 0; i < count; i++) {
		const struct pm_interner_slot *slot = &interner->slots[keys[i].hash & mask];
		if (slot->hash != keys[i].hash)
			slot = &interner->slots[(keys[i].hash + 1) & mask];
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
	free(interner->slots);
	pm_arena_fini(&interner->arena);
	*interner = (struct pm_interner){ 0 };
}
