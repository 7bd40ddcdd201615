#include "optimize/paired.h"

#include "base/vector.h"

#include <math.h>

#define Z_95 1.96

static int compare_numbers(const void *left, const void *right)
{
	return PM_COMPARE(*(const double *)left, *(const double *)right);
}

static double percent(double log_ratio)
{
	return 100 * expm1(log_ratio);
}

/**
 * The Hodges-Lehmann estimate, with the interval of Wilcoxon's signed-rank test. Both are read off
 * the sorted means of all pairs of rounds, so a few disturbed rounds hardly move them.
 */
struct pm_error *pm_paired_compare(const double *old_times, const double *new_times, size_t rounds,
				   struct pm_speed_up *out)
{
	size_t count = rounds * (rounds + 1) / 2;
	PM_AUTO_FREE double *means = calloc(count, sizeof(*means));
	PM_TRY_ALLOC(means);
	for (size_t i = 0, next = 0; i < rounds; i++) {
		for (size_t j = 0; j <= i; j++)
			means[next++] =
				log(old_times[i] / new_times[i] * old_times[j] / new_times[j]) / 2;
	}
	pm_sort(means, count, sizeof(*means), compare_numbers);
	double deviation = sqrt((double)count * (double)(2 * rounds + 1) / 12);
	size_t outside = (size_t)fmax(((double)count - 1) / 2 - Z_95 * deviation, 0);
	*out = (struct pm_speed_up){
		.estimate = percent((means[(count - 1) / 2] + means[count / 2]) / 2),
		.lowest = percent(means[outside]),
		.highest = percent(means[count - 1 - outside]),
	};
	return NULL;
}
