#include "base/interner.h"

#include "base/hash.h"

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

static struct pm_error *grow(struct pm_interner *interner)
{
	if (interner->keys.count >= MAX_KEYS)
		return pm_error_new(PM_ELIMIT, "more than %u distinct entries in one table",
				    MAX_KEYS);
	size_t capacity = interner->capacity ? 2 * interner->capacity : 8;
	struct pm_interner_slot *slots = calloc(capacity, sizeof(*slots));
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

struct pm_error *pm_interner_add(struct pm_interner *interner, const void *bytes, size_t size,
				 uint32_t *out)
{
	if (interner->keys.count >= interner->capacity / 2)
		PM_TRY(grow(interner));
	uint32_t hash = (uint32_t)pm_hash_bytes(bytes, size);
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

void pm_interner_prefetch(const struct pm_interner *interner, const struct pm_interned *keys,
			  size_t count)
{
	uint32_t hashes[PM_INTERNER_GROUP];
	const struct pm_interned *matches[PM_INTERNER_GROUP];
	size_t match_count = 0;
	size_t mask = interner->capacity - 1;
	if (!interner->capacity)
		return;
	for (size_t i = 0; i < count; i++) {
		hashes[i] = (uint32_t)pm_hash_bytes(keys[i].bytes, keys[i].size);
		__builtin_prefetch(&interner->slots[hashes[i] & mask]);
	}
	for (size_t i = 0; i < count; i++) {
		const struct pm_interner_slot *slot = &interner->slots[hashes[i] & mask];
		if (slot->id_plus_one && slot->hash == hashes[i]) {
			matches[match_count] = &interner->keys.items[slot->id_plus_one - 1];
			__builtin_prefetch(matches[match_count++]);
		}
	}
	for (size_t i = 0; i < match_count; i++)
		pm_prefetch_bytes(matches[i]->bytes, matches[i]->size);
}

void pm_interner_fini(struct pm_interner *interner)
{
	PM_VECTOR_FINI(&interner->keys);
	free(interner->slots);
	pm_arena_fini(&interner->arena);
	*interner = (struct pm_interner){ 0 };
}
