#include "record/bursts/report.h"

#include <inttypes.h>

static void report_details(const struct pm_burst_counts *counts, uint64_t bursts,
			   struct pm_notes *notes)
{
	const uint64_t *facts = counts->facts.of;
	for (enum pm_cut cut = 0; cut < PM_CUT_COUNT; cut++)
		pm_notes_count(notes, PM_NOTE_DETAIL, facts[PM_FACT_CUT_BURSTS + cut],
			       "{count} burst{s} ended %s", pm_cut_cause(cut)->words);
	pm_notes_count(notes, PM_NOTE_DETAIL, facts[PM_FACT_MADE_UP_BURSTS],
		       "{count} burst{s} made up for those that the kernel cut short");
	pm_notes_add(notes, PM_NOTE_DETAIL, "a burst took %" PRIu64 " microseconds on average",
		     counts->took_ns / bursts / 1000);
	if (facts[PM_FACT_USER_NS])
		pm_notes_add(notes, PM_NOTE_DETAIL,
			     "the samples account for %.0f%% of the user time",
			     100 * pm_bursts_sampled_share(&counts->facts));
}

static void report_bursts(const struct pm_burst_counts *counts, uint64_t bursts,
			  bool can_tick_faster, struct pm_notes *notes)
{
	pm_notes_add(notes, PM_NOTE_SUMMARY,
		     "computed %" PRIu64 " branches in %" PRIu64
		     " bursts, which covered %.1f%% of their time",
		     counts->branches, bursts, 100 * (1 - pm_bursts_lost_share(&counts->facts)));
	report_details(counts, bursts, notes);
	PM_SCOPED(pm_buffer) skew = { 0 };
	if (pm_bursts_put_skew(&counts->facts, NULL, &skew))
		pm_notes_add(notes, PM_NOTE_WARNING, "a compiler profile will be skewed: %s",
			     pm_buffer_string(&skew));
	else if (bursts < PM_ENOUGH_BURSTS)
		pm_notes_add(notes, PM_NOTE_SUMMARY,
			     "a compiler profile wants %d bursts or more: record longer%s",
			     PM_ENOUGH_BURSTS, can_tick_faster ? ", or raise -F" : "");
}

struct pm_error *pm_bursts_report(struct pm_outbox *outbox, bool can_tick_faster,
				  struct pm_notes *notes)
{
	const struct pm_burst_counts counts = pm_outbox_take_counts(outbox);
	uint64_t bursts = pm_bursts_independent(&counts.facts);
	for (enum pm_miss miss = 0; miss < PM_MISS_COUNT; miss++) {
		const struct pm_burst_cause *cause = pm_miss_cause(miss);
		uint64_t count = counts.facts.of[PM_FACT_MISSES + miss];
		bool is_expected = miss == PM_MISS_NOT_IN_USER_CODE || miss == PM_MISS_OVER_BUDGET;
		bool is_by_choice = miss == PM_MISS_SIBLING_WAITS || miss == PM_MISS_USES_PTRACE;
		/* One tick proves nothing: a thread that is just ending cannot be traced either. */
		if (!bursts && count > 1 && !is_expected && !is_by_choice)
			return pm_error_new(PM_EEMPTY, "no branches could be computed, as %s; %s",
					    cause->words, cause->remedy);
		enum pm_note_level level = is_expected ? PM_NOTE_SUMMARY : PM_NOTE_WARNING;
		bool is_rare = count <= bursts / (is_expected ? 4 : 100);
		pm_notes_count(notes, is_rare ? PM_NOTE_DETAIL : level, count,
			       "{count} tick{s} gave no sample, as %s; %s", cause->words,
			       cause->remedy);
	}
	if (bursts)
		report_bursts(&counts, bursts, can_tick_faster, notes);
	return NULL;
}
