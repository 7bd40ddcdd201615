/* The consumer that counts a recording's addresses, ranges and branches. */
#ifndef PM_PIPELINE_COUNT_BRANCHES_H
#define PM_PIPELINE_COUNT_BRANCHES_H

#include "perfdata/burst_facts.h"
#include "pipeline/pipeline.h"
#include "profile/branches.h"

#include <pthread.h>

/**
 * What the consumer needs; it must outlive the runs. Any number of recordings may follow one
 * another. If a recording has events of several kinds, the one with the most branch stacks is
 * counted.
 */
struct pm_branch_counting {
	struct pm_branch_profile *profile; /* each recording is added to it as it finishes */
	const uint64_t *weight;		   /* read at that time, as from pm_load; NULL means 1 */
	bool pins_modules;		   /* for a profile that is stored: see pm_module_pin() */
	bool skips_plain_recordings;	   /* one without any branch stack adds nothing */
	uint64_t repeat_stride;		   /* see pipeline/branch_counter.h; 0 for the default */

	/* The consumer's own. Events are tallied apart, as only the end shows which one counts. */
	PM_VECTOR(struct pm_branch_tally *) tallies; /* by event; NULL where it has no samples */
	pthread_mutex_t lock;			     /* for those */
	const struct pm_event *traced_event;	     /* that has the counts of a trace, or NULL */
	unsigned jobs;
	enum pm_branch_origin origin;
};

struct pm_consumer pm_count_branches(struct pm_branch_counting *counting);
void pm_branch_counting_fini(struct pm_branch_counting *counting);

/** False unless @item is a fact about look-ahead, and of what the run's filter takes. */
bool pm_item_burst_fact(const struct pm_item *item, struct pm_burst_fact *out);

/** Between the entries of a filtered stack lie other taken branches, so they give no ranges. */
bool pm_branches_are_filtered(const struct pm_event *event);

#endif
