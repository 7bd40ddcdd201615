/* Writes one gzip stream, compressing its pieces in parallel. The bytes do not depend on `jobs`. */
#ifndef PM_BASE_GZIP_H
#define PM_BASE_GZIP_H

#include "base/output.h"

/** Set the first two fields and zero the rest. */
struct pm_gzip {
	struct pm_output *output;
	unsigned jobs;

	uint64_t total_size;
	uint32_t checksum;
};

/** Compresses the start of @buffer and removes it, once there is enough to share out. */
struct pm_error *pm_gzip_drain(struct pm_gzip *gzip, struct pm_buffer *buffer);
/** Compresses all of @buffer and ends the stream. */
struct pm_error *pm_gzip_finish(struct pm_gzip *gzip, struct pm_buffer *buffer);

#endif
