/*
 * The instructions that arch/x86_common.h leaves out, decoded and with their stubs, by address.
 * Each is checked against memory before a burst first uses it.
 */
#ifndef PM_RECORD_ENGINE_CODE_CACHE_H
#define PM_RECORD_ENGINE_CODE_CACHE_H

#include "record/engine/shadow.h"
#include "record/engine/stubs.h"

#define PM_CACHED_INSTRUCTIONS (1 << 15)
#define PM_CACHE_BUCKETS (1 << 13)

struct pm_cached_instruction {
	uint64_t vaddr;
	struct pm_x86_instruction decoded;
	struct pm_stub stub;
	uint32_t code_version; /* the shadow's, when `bytes` last matched */
	uint16_t next_in_bucket;
	uint8_t bytes[PM_X86_MAX_LENGTH];
};

/** All zeros is an empty one. Index 0 is never used. */
struct pm_code_cache {
	uint32_t count;
	uint16_t buckets[PM_CACHE_BUCKETS];
	struct pm_cached_instruction instructions[PM_CACHED_INSTRUCTIONS];
};

/** Starts afresh when nearly full. Call it between bursts. */
void pm_code_cache_make_room(struct pm_code_cache *cache, struct pm_stubs *stubs);
/** The instruction at @vaddr as memory has it now. NULL sets the shadow's `failure`. */
struct pm_cached_instruction *pm_code_cache_find(struct pm_code_cache *cache,
						 struct pm_shadow *shadow, struct pm_stubs *stubs,
						 uint64_t vaddr);

#endif
