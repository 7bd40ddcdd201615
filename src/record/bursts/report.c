#include "record/bursts/report.h"

#include <inttypes.h>

/* Below this a profile is mostly noise. */
#define ADVISED_BURSTS 1000
#define WHY_FORBIDDEN                                                                          \
	"another debugger has it, or ptrace is not permitted (`perfmill doctor` shows how to " \
	"allow it)"
#define WHY_NOT_STOPPED                                                                         \
	"a main or parent thread with siblings is not stopped; --always-stop stops it, at the " \
	"risk of EINTR in the others"

static void report_nonstop_bursts(const struct pm_burst_counts *counts, uint64_t bursts,
				  struct pm_notes *notes)
{
	uint64_t at_unknown = counts->ends[PM_BURST_AT_UNKNOWN_VALUE];
	uint64_t at_stale = counts->ends[PM_BURST_AT_STALE_PAGE];
	if (!counts->nonstop_bursts)
		return;
	pm_notes_add(notes, PM_NOTE_DETAIL,
		     "%" PRIu64 " bursts were computed without a stop: %" PRIu64
		     " ended at an unknown register, %" PRIu64 " at memory that may have changed",
		     counts->nonstop_bursts, at_unknown, at_stale);
	if (at_unknown + at_stale > bursts / 10)
		pm_notes_add(notes, PM_NOTE_WARNING,
			     "%" PRIu64 " of %" PRIu64 " bursts are short, as " WHY_NOT_STOPPED,
			     at_unknown + at_stale, bursts);
}

static void report_bursts(const struct pm_burst_counts *counts, uint64_t bursts,
			  struct pm_notes *notes)
{
	const uint64_t *ends = counts->ends;
	pm_notes_add(notes, PM_NOTE_SUMMARY,
		     "computed %" PRIu64 " branches in %" PRIu64
		     " bursts, of which %.1f%% ran to their end",
		     counts->branches, bursts,
		     100.0 * (double)ends[PM_BURST_COMPLETE] / (double)bursts);
	pm_notes_add(notes, PM_NOTE_DETAIL,
		     "short bursts: %" PRIu64 " at a system call, %" PRIu64
		     " at an absent page, %" PRIu64 " at an instruction that is not run, %" PRIu64
		     " at a fault, %" PRIu64 " at the limit of pages or instructions",
		     ends[PM_BURST_AT_SYSTEM_CALL], ends[PM_BURST_AT_ABSENT_PAGE],
		     ends[PM_BURST_AT_REFUSED_INSTRUCTION], ends[PM_BURST_AT_FAULT],
		     ends[PM_BURST_AT_LIMIT]);
	pm_notes_add(notes, PM_NOTE_DETAIL, "a burst took %" PRIu64 " microseconds on average",
		     counts->took_ns / bursts / 1000);
	pm_notes_count(notes, PM_NOTE_DETAIL, counts->made_up_bursts,
		       "{count} burst{s} made up for those that the kernel cut short");
	report_nonstop_bursts(counts, bursts, notes);
	if (bursts < ADVISED_BURSTS)
		pm_notes_add(
			notes, PM_NOTE_SUMMARY,
			"a compiler profile wants %d bursts or more: record longer, or raise -F",
			ADVISED_BURSTS);
}

struct pm_error *pm_bursts_report(struct pm_outbox *outbox, struct pm_notes *notes)
{
	static const char *const reasons[PM_MISS_COUNT] = {
		[PM_MISS_NOT_IN_USER_CODE] = "the thread had run on, perhaps into the kernel",
		[PM_MISS_OVER_BUDGET] = "bursts are costly in this program and the default rate "
					"keeps its overhead low; -F sets a fixed rate",
		[PM_MISS_TOO_LATE_FOR_NONSTOP] = "the thread had run on, and " WHY_NOT_STOPPED,
		[PM_MISS_FORBIDDEN] = "the thread could not be stopped: " WHY_FORBIDDEN,
		[PM_MISS_NOT_64_BIT] = "the thread runs 32-bit code, which look-ahead does not",
		[PM_MISS_SANDBOX_FAILED] =
			"the process that computes branches was killed or failed",
		[PM_MISS_OUTBOX_FULL] = "the output was too slow; lower -F or --burst",
		[PM_MISS_AGENT_BUSY] = "the program was changing its handlers of faults",
	};
	const struct pm_burst_counts counts = pm_outbox_take_counts(outbox);
	uint64_t bursts = 0;
	for (size_t end = PM_BURST_COMPLETE; end < PM_BURST_END_COUNT; end++)
		bursts += counts.ends[end];
	for (size_t miss = 0; miss < PM_MISS_COUNT; miss++) {
		uint64_t count = counts.misses[miss];
		bool is_expected = miss == PM_MISS_NOT_IN_USER_CODE ||
				   miss == PM_MISS_OVER_BUDGET ||
				   miss == PM_MISS_TOO_LATE_FOR_NONSTOP;
		/* A thread that is just ending cannot be traced either, so one such tick proves
		 * nothing. */
		if (!bursts && count > 1 && !is_expected)
			return pm_error_new(PM_EEMPTY, "no branches could be computed, as %s",
					    reasons[miss]);
		bool is_rare = count <= bursts / (is_expected ? 4 : 100);
		enum pm_note_level level =
			miss == PM_MISS_OVER_BUDGET ? PM_NOTE_SUMMARY : PM_NOTE_WARNING;
		pm_notes_count(notes, is_rare ? PM_NOTE_DETAIL : level, count,
			       "{count} tick{s} gave no sample, as %s", reasons[miss]);
	}
	if (bursts)
		report_bursts(&counts, bursts, notes);
	return NULL;
}
