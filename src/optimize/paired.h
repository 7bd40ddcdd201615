/*
 * Compares two builds that were timed in turns. A machine's speed drifts, so only the two times of
 * one round are compared with each other.
 */
#ifndef PM_OPTIMIZE_PAIRED_H
#define PM_OPTIMIZE_PAIRED_H

#include "base/error.h"

/* With fewer, no outcome would be unlikely enough to show a difference. */
#define PM_LEAST_ROUNDS 6
#define PM_MOST_ROUNDS 1000

/** In percent: 10 means that the old build takes 1.1 times as long. */
struct pm_speed_up {
	double estimate;
	double lowest; /* with `highest`, the 95% confidence interval */
	double highest;
};

/** Both arrays have a time above 0 for each of @rounds, which lies in the range above. */
struct pm_error *pm_paired_compare(const double *old_times, const double *new_times, size_t rounds,
				   struct pm_speed_up *out);

#endif
