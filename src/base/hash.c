#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t pm_hash_bytes(const void *bytes, size_t size)
{
	return XXH3_64bits(bytes, size);
}

struct pm_wide_hash pm_hash_widely(const void *bytes, size_t size)
{
	XXH128_hash_t hash = XXH3_128bits(bytes, size);
	return (struct pm_wide_hash){ hash.low64, hash.high64 };
}
