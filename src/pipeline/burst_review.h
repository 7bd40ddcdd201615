/* Sums up the facts about look-ahead in a branch profile, and names where its bursts were cut. */
#ifndef PM_PIPELINE_BURST_REVIEW_H
#define PM_PIPELINE_BURST_REVIEW_H

#include "perfdata/burst_verdict.h"
#include "profile/branches.h"

#define PM_REVIEWED_PLACES 5

struct pm_cut_place {
	const struct pm_module *module; /* the profile's */
	uint64_t offset;
	enum pm_cut cut;
	uint64_t lost_slots;  /* that were not made up for */
	const char *function; /* NULL when unknown */
};

/** All zeros says that no branches were computed. */
struct pm_burst_review {
	struct pm_burst_totals totals;
	/* The independent bursts for each sample. */
	double independence;
	struct pm_cut_place places[PM_REVIEWED_PLACES]; /* the worst first */
	size_t place_count;
	const char *skew; /* its cause and remedy; NULL when none is known */
	struct pm_arena texts;
};

/**
 * @programs is NULL, or has a flag for each module. If any flagged module ran as a program, the
 * bursts that were cut short in other programs do not count.
 */
struct pm_error *pm_burst_review_init(struct pm_burst_review *review,
				      const struct pm_branch_profile *profile, const bool *programs,
				      struct pm_binaries *binaries);
void pm_burst_review_fini(struct pm_burst_review *review);

/** Appends "read (libc.so.6)", or "libc.so.6+0xf8a1d". */
void pm_cut_place_put(const struct pm_cut_place *place, struct pm_buffer *out);

#endif
