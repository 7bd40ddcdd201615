/* Hashes for in-memory tables. No output may depend on them. */
#ifndef PM_BASE_HASH_H
#define PM_BASE_HASH_H

#include "base/macros.h"

uint64_t pm_hash_bytes(const void *bytes, size_t size);

/** Wide enough to stand for the bytes that it was made of. */
struct pm_wide_hash {
	uint64_t low;
	uint64_t high;
};

struct pm_wide_hash pm_hash_widely(const void *bytes, size_t size);

/** Every bit of the result is usable as a table index. */
static inline uint64_t pm_hash_u64(uint64_t value)
{
	value *= UINT64_C(0x9e3779b97f4a7c15);
	value ^= value >> 32;
	value *= UINT64_C(0xd6e8feb86659fd93);
	return value ^ (value >> 32);
}

static inline uint64_t pm_hash_pair(uint64_t first, uint64_t second)
{
	return pm_hash_u64(first * UINT64_C(0xc2b2ae3d27d4eb4f) + second);
}

#endif
