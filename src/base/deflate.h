/* Deflates a stream in pieces that do not refer to each other, so threads can share the work. */
#ifndef PM_BASE_DEFLATE_H
#define PM_BASE_DEFLATE_H

#include "base/buffer.h"

/** A piece ends on a byte boundary, so the next can be appended to it. All zeros is empty. */
struct pm_deflated_piece {
	struct pm_buffer bytes;
	size_t plain_size;
	uint32_t crc;
};

/** Replaces the contents of @out. */
struct pm_error *pm_deflate_piece(const uint8_t *plain, size_t size, struct pm_deflated_piece *out);
/** The CRC-32 of a stream whose earlier pieces have @crc. */
uint32_t pm_deflate_extend_crc(uint32_t crc, const struct pm_deflated_piece *piece);
/** Appends what ends a stream of pieces. */
void pm_deflate_put_end(struct pm_buffer *out);

#endif
