/* Decompresses gzip, zstd or xz data that lies in memory, up to a limit. */
#ifndef PM_BASE_EXPAND_H
#define PM_BASE_EXPAND_H

#include "base/buffer.h"

/** A few hostile bytes can expand to fill all memory, so each kind of file says what is normal. */
struct pm_expand_limits {
	uint64_t max_bytes;	  /* at most 2 GiB */
	unsigned max_ratio;	  /* of expanded to compressed bytes; 0 for any */
	uint64_t any_ratio_bytes; /* up to this size, the ratio is not checked */
	bool allows_padding;	  /* other bytes may follow the compressed data */
};

bool pm_expand_recognizes(const uint8_t *bytes, size_t size);
/**
 * Fills @out, which is empty, with the contents of all the streams in @bytes. Fails with PM_ELIMIT
 * or PM_ECORRUPT, and then leaves in @out what came before.
 */
struct pm_error *pm_expand(const uint8_t *bytes, size_t size, const struct pm_expand_limits *limits,
			   struct pm_buffer *out);

#endif
