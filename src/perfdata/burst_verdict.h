/* Whether the bursts of look-ahead give true proportions. `record`, `info` and `convert` ask. */
#ifndef PM_PERFDATA_BURST_VERDICT_H
#define PM_PERFDATA_BURST_VERDICT_H

#include "perfdata/burst_facts.h"

/* The branches of one burst, or of one branch stack, are not independent of each other. */
#define PM_ENOUGH_BURSTS 1000

struct pm_burst_totals {
	uint64_t of[PM_FACT_COUNT];
};

struct pm_burst_cause {
	const char *key; /* for JSON */
	const char *words;
	const char *remedy;
};

/** The words follow "ended", "as", and the number of programs or threads, respectively. */
const struct pm_burst_cause *pm_cut_cause(enum pm_cut cut);
const struct pm_burst_cause *pm_miss_cause(enum pm_miss miss);
const struct pm_burst_cause *pm_gap_cause(enum pm_gap gap);

/** The sum of @count facts from @first on. */
uint64_t pm_bursts_sum(const struct pm_burst_totals *totals, enum pm_fact first, size_t count);
/** The bursts that started at a tick of their own. */
uint64_t pm_bursts_independent(const struct pm_burst_totals *totals);
/** The time that the bursts should have covered. */
uint64_t pm_bursts_window_slots(const struct pm_burst_totals *totals);
/** The share of that which was cut off and not made up for. */
double pm_bursts_lost_share(const struct pm_burst_totals *totals);
/** The kind of end that lost most of it. */
enum pm_cut pm_bursts_worst_cut(const struct pm_burst_totals *totals);
/** The share of the target's user time that the samples account for; 1 when that is unknown. */
double pm_bursts_sampled_share(const struct pm_burst_totals *totals);

/**
 * Appends the gravest known cause of skew and its remedy, or returns false. @place says where the
 * worst cut lost most, and may be NULL.
 */
bool pm_bursts_put_skew(const struct pm_burst_totals *totals, const char *place,
			struct pm_buffer *out);

#endif
