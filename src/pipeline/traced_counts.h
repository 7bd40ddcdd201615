/* Adds up the counts that the decoder of a hardware trace has made: see perfdata/traced.h. */
#ifndef PM_PIPELINE_TRACED_COUNTS_H
#define PM_PIPELINE_TRACED_COUNTS_H

#include "pipeline/branch_counter.h"

/** For one thread at a time, which then adds @tally to the others' with pm_traced_counts_merge().
 */
struct pm_error *pm_traced_counts_add(struct pm_branch_tally *tally, const struct pm_view *view,
				      const struct pm_sample *sample);
struct pm_error *pm_traced_counts_merge(struct pm_branch_tally *sum,
					const struct pm_branch_tally *part);
/** Gives @tally the ranges that lie between the single branches that SPE sampled, if it has any. */
struct pm_error *pm_traced_counts_infer_ranges(struct pm_branch_tally *tally,
					       struct pm_binaries *binaries);

#endif
