/* Recordings made from recordings: a plain copy, one that is safe to share, one with guests. */
#ifndef PM_REWRITE_REWRITE_H
#define PM_REWRITE_REWRITE_H

#include "pipeline/pipeline.h"
#include "rewrite/kernel_copies.h"

struct pm_rewrite {
	struct pm_input *input;
	struct pm_output *output; /* the caller commits it */
	const struct pm_pipeline_options *options;
	/* For an archive: pin each module to the file that is found now, even by a guess. */
	bool pins_guesses;

	/* What was written. */
	uint64_t records;
	uint64_t samples;
	bool holds_dumps;
	struct pm_kernel_copies kernel_copies; /* for the caller to commit with it */
};

/** Honours the filter, and drops register and stack dumps with PM_STACK_DATA_IGNORE. */
struct pm_error *pm_rewrite_plain(struct pm_rewrite *rewrite);

/** Puts the samples of a hardware trace in its place. Honours the filter. */
struct pm_error *pm_rewrite_decoded(struct pm_rewrite *rewrite);

struct pm_scrub_options {
	bool hashes_names;
	bool hashes_paths;
	bool hides_addresses;
	const char *hash_key; /* NULL for a random one */
};

struct pm_error *pm_rewrite_scrubbed(struct pm_rewrite *rewrite,
				     const struct pm_scrub_options *options);

struct pm_guest_recording {
	struct pm_input *input;
	uint32_t machine_pid;	/* of the hypervisor on the host; not 0 */
	int64_t time_offset_ns; /* added to the guest's times */
	uint64_t samples;	/* set to how many were added */
};

struct pm_error *pm_rewrite_with_guests(struct pm_rewrite *rewrite,
					struct pm_guest_recording *guests, size_t guest_count);

/* For those above. */

/** The options for a reader of the rewrite's inputs, which keeps AUX data. */
struct pm_reader_options pm_rewrite_reader_options(const struct pm_rewrite *rewrite);
/** pm_reader_next(), with a call to the progress function now and then. */
struct pm_error *pm_rewrite_next(const struct pm_rewrite *rewrite, struct pm_reader *reader,
				 const struct pm_record **out);
/** Adds those of the input: its own, and those of guests that were injected before. */
struct pm_error *pm_rewrite_find_kernel_copies(struct pm_rewrite *rewrite,
					       const struct pm_header *header);
/** Fails for samples that carry counter totals if a filter would leave gaps between them. */
struct pm_error *pm_rewrite_check_filter(const struct pm_rewrite *rewrite,
					 const struct pm_event *event);

#endif
