#include "record/engine/code_cache.h"

#ifdef __x86_64__
void pm_code_cache_make_room(struct pm_code_cache *cache, struct pm_stubs *stubs)
{
	if (cache->count < PM_CACHED_INSTRUCTIONS / 8 * 7 &&
	    stubs->code_size < PM_STUB_CODE_BYTES / 8 * 7)
		return;
	memset(cache->buckets, 0, sizeof(cache->buckets));
	memset(cache->instructions, 0, (cache->count + 1) * sizeof(*cache->instructions));
	cache->count = 0;
	stubs->code_size = 0;
}

static bool decode(struct pm_cached_instruction *instruction, struct pm_shadow *shadow,
		   struct pm_stubs *stubs)
{
	struct pm_x86_instruction *decoded = &instruction->decoded;
	if (stubs->code_size > PM_STUB_CODE_BYTES - PM_MAX_STUB_BYTES) {
		shadow->failure = PM_BURST_AT_LIMIT;
		return false;
	}
	decoded->length = 0; /* in case the read is abandoned halfway */
	size_t size = pm_shadow_fetch_code(shadow, instruction->vaddr, instruction->bytes,
					   PM_X86_MAX_LENGTH);
	struct pm_x86_native native;
	pm_x86_decode(instruction->bytes, size, instruction->vaddr, decoded, &native);
	if (decoded->kind == PM_X86_REFUSED && size < PM_X86_MAX_LENGTH) {
		decoded->length = 0; /* the rest may be readable next time */
		return false;
	}
	if (decoded->kind != PM_X86_NATIVE && decoded->kind != PM_X86_NATIVE_BIT_TEST)
		return true;
	if (!pm_stubs_add(stubs, &native, &instruction->stub))
		decoded->kind = PM_X86_REFUSED;
	return true;
}

static bool is_unchanged(const struct pm_cached_instruction *instruction, struct pm_shadow *shadow)
{
	size_t length = instruction->decoded.length;
	uint8_t now[PM_X86_MAX_LENGTH];
	return length && pm_shadow_fetch_code(shadow, instruction->vaddr, now, length) == length &&
	       memcmp(now, instruction->bytes, length) == 0;
}

static struct pm_cached_instruction *refresh(struct pm_cached_instruction *instruction,
					     struct pm_shadow *shadow, struct pm_stubs *stubs)
{
	bool is_current = instruction->code_version == shadow->code_version ||
			  is_unchanged(instruction, shadow);
	if (!is_current && !decode(instruction, shadow, stubs))
		return NULL;
	instruction->code_version = shadow->code_version;
	return instruction;
}

struct pm_cached_instruction *pm_code_cache_find(struct pm_code_cache *cache,
						 struct pm_shadow *shadow, struct pm_stubs *stubs,
						 uint64_t vaddr)
{
	if (cache->count + 1 == PM_CACHED_INSTRUCTIONS) {
		shadow->failure = PM_BURST_AT_LIMIT;
		return NULL;
	}
	/* Neighbouring instructions get neighbouring buckets, which share cache lines. */
	uint16_t *bucket = &cache->buckets[(vaddr / 4) % PM_CACHE_BUCKETS];
	uint16_t index = *bucket;
	while (index && cache->instructions[index].vaddr != vaddr)
		index = cache->instructions[index].next_in_bucket;
	if (!index) {
		index = (uint16_t)++cache->count;
		cache->instructions[index] =
			(struct pm_cached_instruction){ .vaddr = vaddr, .next_in_bucket = *bucket };
		*bucket = index;
	}
	return refresh(&cache->instructions[index], shadow, stubs);
}
#endif
