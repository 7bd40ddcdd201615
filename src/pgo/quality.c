/* The note that ends a conversion: how good the profile is. */
#include "perfdata/burst_verdict.h"
#include "pgo/afdo.h"
#include "pgo/producer.h"

#include <inttypes.h>

/*
 * A count of 50 has a sampling error of about 15%, so the least of the hot lines should have that
 * many. The entries of one branch stack are not independent, so there must be enough samples too.
 */
#define ENOUGH_AT_HOT_CUTOFF 50
#define SMALL_SHARE 0.25
#define NEGLIGIBLE_SHARE 0.01

/** How many times larger @count would have to be. */
static uint64_t shortfall(uint64_t count, uint64_t enough)
{
	return count >= enough ? 1 : (enough + count - 1) / PM_MAX(count, 1);
}

/** Where branch stacks make the profile, samples without one add nothing to it. */
static uint64_t samples_used(const struct pm_afdo *afdo, const struct pm_target *target)
{
	uint64_t samples = target->counts.totals[PM_COUNT_ADDRESS];
	if (!target->counts.totals[PM_COUNT_RANGE] || afdo->options.ignores_branches)
		return samples;
	uint64_t stacks =
		afdo->pgo.samples - PM_MIN(afdo->pgo.branches.plain_samples, afdo->pgo.samples);
	samples = PM_MIN(samples, stacks);
	/* The parts of one burst count once. */
	return (uint64_t)((double)PM_MIN(samples, UINT32_MAX) * (1 - target->dependent_share) +
			  0.5);
}

static void put_advice(const struct pm_afdo *afdo, const struct pm_target *target,
		       const struct pm_compiler_profile *profile, struct pm_buffer *out)
{
	uint64_t factor = shortfall(profile->summary.cutoffs[PM_HOT_CUTOFF].smallest_count,
				    ENOUGH_AT_HOT_CUTOFF);
	if (afdo->pgo.samples)
		factor = PM_MAX(factor, shortfall(samples_used(afdo, target), PM_ENOUGH_BURSTS));
	if (target->is_skewed)
		pm_buffer_text(out, "skewed: the warning says why");
	else if (factor > 1)
		pm_buffer_printf(out, "too few samples: record about %" PRIu64 " times as long",
				 factor);
	else
		pm_buffer_text(out, "enough samples, no more recording is needed");
}

void pm_afdo_note_quality(const struct pm_afdo *afdo, const struct pm_target *target,
			  const struct pm_compiler_profile *profile,
			  const struct pm_line_report *report)
{
	PM_SCOPED(pm_buffer) line = { 0 };
	double share = pm_share_of(target->counts.totals[PM_COUNT_ADDRESS], afdo->pgo.samples);
	pm_target_put_share(&afdo->pgo, target, &line);
	pm_buffer_printf(&line, "%zu of %zu functions covered; ", report->hot_functions,
			 report->functions);
	put_advice(afdo, target, profile, &line);
	if (afdo->pgo.targets.count > 1) {
		pm_notes_item(afdo->pgo.notes, PM_NOTE_SUMMARY, "{count} profiled", "%s (%s)",
			      target->name, pm_buffer_string(&line));
		return;
	}
	PM_SCOPED(pm_buffer) others = { 0 };
	if (afdo->pgo.samples && share < SMALL_SHARE)
		pm_target_put_others(&afdo->pgo, target, &others);
	if (others.size && share < NEGLIGIBLE_SHARE)
		pm_notes_add(afdo->pgo.notes, PM_NOTE_WARNING,
			     "%s hardly ran, so its profile will gain little; the samples lie in "
			     "%s; give the file that does the work as the binary",
			     target->name, pm_buffer_string(&others));
	else if (others.size)
		pm_buffer_printf(&line, "; most samples lie in %s", pm_buffer_string(&others));
	pm_notes_add(afdo->pgo.notes, PM_NOTE_SUMMARY, "%s: %s", target->name,
		     pm_buffer_string(&line));
}
