/* Encodes the samples of a profile.proto, in pieces that threads can make independently. */
#ifndef PM_FORMAT_PPROF_WRITE_SAMPLES_H
#define PM_FORMAT_PPROF_WRITE_SAMPLES_H

#include "profile/stack_order.h"

#define PM_PPROF_NO_COLUMN UINT32_MAX

/** The writer fills in the first group of fields, and then calls pm_pprof_samples_prepare(). */
struct pm_pprof_samples {
	const struct pm_stack_profile *profile;
	const struct pm_stack_order *order;
	PM_VECTOR(uint32_t) columns; /* by event: the first of its values */
	uint32_t column_count;
	struct pm_buffer label_bytes;	/* each set's fields, ready to copy */
	PM_VECTOR(size_t) label_starts; /* by rank, and one more for the end */

	struct pm_ranking locations; /* a location's id in the file is its rank plus one */
	PM_VECTOR(struct pm_ready_varint) location_ids;
	size_t stacks_per_piece;
	size_t piece_count;
};

struct pm_error *pm_pprof_samples_prepare(struct pm_pprof_samples *samples, unsigned jobs);
void pm_pprof_samples_put(const struct pm_pprof_samples *samples, size_t piece,
			  struct pm_buffer *out);
void pm_pprof_samples_fini(struct pm_pprof_samples *samples);

#endif
