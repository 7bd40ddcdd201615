/*
 * Gives each distinct byte string a dense id, counted from 0 in order of arrival. With a vector
 * indexed by id beside it, this is the hash table for every key wider than a word: names, and
 * structs without padding. All zeros is an empty one. One thread may add; many may read
 * while none adds.
 */
#ifndef PM_BASE_INTERNER_H
#define PM_BASE_INTERNER_H

#include "base/arena.h"
#include "base/hash.h"
#include "base/id_index.h"
#include "base/vector.h"

struct pm_interned {
	const void *bytes; /* never move; aligned to 8 and followed by a NUL */
	size_t size;
};

struct pm_interner {
	PM_VECTOR(struct pm_interned) keys;
	struct pm_id_index index;
	struct pm_arena arena;
};

/** The key is new exactly when *out equals pm_interner_count() from before the call. */
PM_MUST_CHECK struct pm_error *pm_interner_add(struct pm_interner *interner, const void *bytes,
					       size_t size, uint32_t *out);
bool pm_interner_find(const struct pm_interner *interner, const void *bytes, size_t size,
		      uint32_t *out);
void pm_interner_fini(struct pm_interner *interner);

PM_MUST_CHECK static inline struct pm_error *pm_interner_add_string(struct pm_interner *interner,
								    const char *text, uint32_t *out)
{
	return pm_interner_add(interner, text, strlen(text), out);
}

static inline uint32_t pm_interner_count(const struct pm_interner *interner)
{
	return (uint32_t)interner->keys.count;
}

static inline const void *pm_interner_bytes(const struct pm_interner *interner, uint32_t id)
{
	return interner->keys.items[id].bytes;
}

static inline const char *pm_interner_string(const struct pm_interner *interner, uint32_t id)
{
	return interner->keys.items[id].bytes;
}

static inline size_t pm_interner_size(const struct pm_interner *interner, uint32_t id)
{
	return interner->keys.items[id].size;
}

#endif
