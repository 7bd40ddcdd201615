/* Writes one gzip stream, compressing its pieces in parallel. The bytes do not depend on `jobs`. */
#ifndef PM_BASE_GZIP_H
#define PM_BASE_GZIP_H

#include "base/output.h"

/** Set the first two fields and zero the rest. */
struct pm_gzip {
	struct pm_output *output;
	unsigned jobs;

	bool has_header;
	uint64_t total_size;
	uint32_t crc;
};

/** Appends piece @index to @out. It runs on several threads at once. */
typedef void pm_gzip_source(const void *context, size_t index, struct pm_buffer *out);

/** Makes and compresses @count pieces, which do best at a few hundred KiB each. */
struct pm_error *pm_gzip_write_pieces(struct pm_gzip *gzip, size_t count, pm_gzip_source *source,
				      const void *context);
/** Compresses @buffer and empties it. */
struct pm_error *pm_gzip_flush(struct pm_gzip *gzip, struct pm_buffer *buffer);
/** The same, but only once @buffer holds enough to keep several threads busy. */
struct pm_error *pm_gzip_drain(struct pm_gzip *gzip, struct pm_buffer *buffer);
/** Compresses @buffer and ends the stream. */
struct pm_error *pm_gzip_finish(struct pm_gzip *gzip, struct pm_buffer *buffer);

#endif
