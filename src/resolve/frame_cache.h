/*
 * Remembers what a consumer made of a frame, such as its line of text. Most frames of a recording
 * are the same few call sites, and naming one costs far more than copying the result.
 *
 * A key may take one of a few slots, and takes over the last when all are in use. The cache empties
 * itself when its entries pass 16 MiB. One thread uses it, and all zeros is an empty one.
 */
#ifndef PM_RESOLVE_FRAME_CACHE_H
#define PM_RESOLVE_FRAME_CACHE_H

#include "base/buffer.h"
#include "resolve/frame.h"

#define PM_FRAME_CACHE_BITS 16
#define PM_FRAME_CACHE_WAYS 3
#define PM_FRAME_CACHE_BYTES (16 * PM_MIB)

/** All that the names of a frame depend on. */
struct pm_frame_key {
	const void *owner; /* its named code, or else its module */
	uint64_t vaddr;
	uint64_t offset;
	uint64_t traits; /* its process, mode, kind of address and variant */
};

/** The key follows the entry's bytes, which keeps the slots small enough for the CPU's cache. */
struct pm_frame_slot {
	uint32_t end; /* of the key; 0 in a free slot */
	uint32_t size;
};

struct pm_frame_cache {
	struct pm_buffer entries;
	size_t new_start; /* of the entry that is being made */
	struct pm_frame_slot slots[(1 << PM_FRAME_CACHE_BITS) + PM_FRAME_CACHE_WAYS];
};

/**
 * @pid counts only in anonymous memory, which perf names for its process. A consumer that makes
 * several things of one frame numbers them with @variant, which is below 2^21.
 */
static inline struct pm_frame_key pm_frame_key(const struct pm_frame *frame, int32_t pid,
					       uint32_t variant)
{
	bool is_anonymous = frame->module && frame->module->kind == PM_MODULE_ANONYMOUS;
	return (struct pm_frame_key){
		.owner = frame->code ? (const void *)frame->code : frame->module,
		.vaddr = frame->vaddr,
		.offset = frame->offset,
		.traits = frame->mode | (uint32_t)frame->is_return_address << 8 |
			  (uint32_t)frame->is_unwound << 9 | variant << 10 |
			  (uint64_t)(is_anonymous ? (uint32_t)pid : 0) << 32,
	};
}

/** Gives the slot of @key, and whether its entry is there. If not, start and add one. */
static inline bool pm_frame_cache_find(struct pm_frame_cache *cache, const struct pm_frame_key *key,
				       struct pm_frame_slot **out)
{
	uint64_t hash = (key->vaddr + ((uintptr_t)key->owner << 20) + key->traits) *
			UINT64_C(0x9e3779b97f4a7c15);
	for (size_t way = 0; way < PM_FRAME_CACHE_WAYS; way++) {
		*out = &cache->slots[(hash >> (64 - PM_FRAME_CACHE_BITS)) + way];
		if (!(*out)->end)
			break;
		struct pm_frame_key held;
		memcpy(&held, cache->entries.data + (*out)->end - sizeof(held), sizeof(held));
		if (PM_LIKELY(held.vaddr == key->vaddr && held.owner == key->owner &&
			      held.offset == key->offset && held.traits == key->traits))
			return true;
	}
	return false;
}

/** The buffer to append a new entry to. Entries whose sizes are all multiples of 8 are aligned. */
static inline struct pm_buffer *pm_frame_cache_start(struct pm_frame_cache *cache)
{
	if (cache->entries.size > PM_FRAME_CACHE_BYTES) {
		cache->entries.size = 0;
		memset(cache->slots, 0, sizeof(cache->slots));
	}
	cache->new_start = cache->entries.size;
	return &cache->entries;
}

/** Makes what was appended since pm_frame_cache_start() the entry of @key. */
static inline struct pm_error *pm_frame_cache_add(struct pm_frame_cache *cache,
						  struct pm_frame_key key,
						  struct pm_frame_slot *slot)
{
	size_t size = cache->entries.size - cache->new_start;
	pm_buffer_bytes(&cache->entries, &key, sizeof(key));
	PM_TRY(pm_buffer_check(&cache->entries));
	*slot = (struct pm_frame_slot){ (uint32_t)cache->entries.size, (uint32_t)size };
	return NULL;
}

/** Lends the entry until the next one is started. */
static inline const void *pm_frame_cache_entry(const struct pm_frame_cache *cache,
					       const struct pm_frame_slot *slot)
{
	return cache->entries.data + slot->end - sizeof(struct pm_frame_key) - slot->size;
}

static inline void pm_frame_cache_fini(struct pm_frame_cache *cache)
{
	pm_buffer_fini(&cache->entries);
}

#endif
