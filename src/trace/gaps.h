/* Counts the places where a trace could not be followed, and tells the user why. */
#ifndef PM_TRACE_GAPS_H
#define PM_TRACE_GAPS_H

#include "trace/piece.h"

/** Code without a file has no module that could name it. */
enum pm_nameless_code {
	PM_IN_KERNEL,
	PM_IN_GUEST,
	PM_IN_GENERATED_CODE,
	PM_IN_REPLACED_CODE,
	PM_IN_UNKNOWN_PROCESS,
	PM_IN_NO_MAPPING,
	PM_NAMELESS_KINDS
};

/** All zeros is an empty one. */
struct pm_gap_tally {
	uint64_t counts[PM_GAP_REASONS];
	uint64_t nameless[PM_NAMELESS_KINDS]; /* of those for missing code */
	struct pm_map missing_files;	      /* from the index to the module */
	struct pm_map misfit_files;
	uint64_t sync_points;
	bool doubts_threads;
};

struct pm_error *pm_gap_tally_add(struct pm_gap_tally *tally, const struct pm_step *gap,
				  const struct pm_trace_context *context,
				  enum pm_architecture architecture);
/** Adds notes. Fails if what was decoded cannot be trusted, or if the result @is_empty. */
struct pm_error *pm_gap_tally_report(const struct pm_gap_tally *tally,
				     const struct pm_trace_source *source, bool is_empty);
void pm_gap_tally_fini(struct pm_gap_tally *tally);

#endif
