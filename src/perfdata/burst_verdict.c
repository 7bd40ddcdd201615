#include "perfdata/burst_verdict.h"

#include <inttypes.h>

/* A loss falls on some code and not on the rest, so even this much can halve a hot count. */
#define SKEWING_SHARE 0.1
/* Start-up code runs before an agent does, and the kernel only estimates user time. */
#define UNEXPLAINED_SKEWING_SHARE 0.4
/* With fewer ticks than this, one unlucky burst would pass for skew. */
#define LEAST_TICKS 20
/* With so many made-up bursts for each tick, a window spans several system calls. */
#define MADE_UP_IN_DENSE_CALLS 4
/* Such bursts are only unevenly spread, and every thread has a few. */
#define SKEWING_SHARE_IN_STEP 0.25
#define LEAST_UNSAMPLED_NS (PM_NS_PER_SECOND / 4)

#define USE_AN_AGENT \
	"let `perfmill record` start a dynamically linked program, or see `perfmill agent`"

const struct pm_burst_cause *pm_cut_cause(enum pm_cut cut)
{
	static const struct pm_burst_cause causes[PM_CUT_COUNT] = {
		[PM_CUT_AT_SYSTEM_CALL] = { "system_call", "at a system call",
					    "record for longer with a lower -F or --burst, which "
					    "leaves less to make up for" },
		[PM_CUT_AT_ABSENT_PAGE] = { "absent_page", "at a page that was not in memory",
					    "lower --burst, or skip the program's warm-up with "
					    "--delay" },
		[PM_CUT_AT_REFUSED_INSTRUCTION] = { "refused_instruction",
						    "at an instruction that look-ahead does not "
						    "run",
						    "train a build that avoids it, or use branch "
						    "hardware" },
		[PM_CUT_AT_FAULT] = { "fault", "at a fault",
				      "train on input that faults less, or use branch hardware" },
		[PM_CUT_AT_LIMIT] = { "limit", "at the limit of pages or instructions",
				      "lower --burst" },
		[PM_CUT_AT_UNKNOWN_VALUE] = { "unknown_value",
					      "at a value that is unknown from outside",
					      USE_AN_AGENT },
	};
	return &causes[cut];
}

const struct pm_burst_cause *pm_miss_cause(enum pm_miss miss)
{
	static const struct pm_burst_cause causes[PM_MISS_COUNT] = {
		[PM_MISS_NOT_IN_USER_CODE] = { "too_late",
					       "the thread had run on, perhaps into the kernel",
					       USE_AN_AGENT },
		[PM_MISS_OVER_BUDGET] = { "over_budget",
					  "bursts are costly in this program and the default rate "
					  "keeps its overhead low",
					  "-F sets a fixed rate" },
		[PM_MISS_SIBLING_WAITS] = { "not_stopped",
					    "stopping a main or parent thread could make another "
					    "thread's "
					    "epoll_wait() or the like fail with EINTR",
					    USE_AN_AGENT ", or give --always-stop" },
		[PM_MISS_FORBIDDEN] = { "forbidden",
					"the thread could not be stopped: another debugger has it, "
					"or ptrace is not permitted",
					"`perfmill doctor` shows how to allow it" },
		[PM_MISS_NOT_64_BIT] = { "not_64_bit",
					 "the thread runs 32-bit code, which look-ahead does not",
					 "train a 64-bit build, or use branch hardware" },
		[PM_MISS_SANDBOX_FAILED] = { "sandbox_failed",
					     "the process that computes branches was killed, "
					     "failed or took too long",
					     "record again" },
		[PM_MISS_OUTBOX_FULL] = { "output_too_slow", "the output was too slow",
					  "lower -F or --burst" },
		[PM_MISS_AGENT_BUSY] = { "agent_busy",
					 "the program was changing its handlers of faults",
					 "record with --no-agent" },
		[PM_MISS_USES_PTRACE] = { "uses_ptrace",
					  "the program or its parent needs ptrace itself, as a "
					  "debugger or LeakSanitizer does",
					  USE_AN_AGENT },
	};
	return &causes[miss];
}

const struct pm_burst_cause *pm_gap_cause(enum pm_gap gap)
{
	static const struct pm_burst_cause causes[PM_GAP_COUNT] = {
		[PM_GAP_NO_AGENT] = { "no_agent", "programs loaded no agent",
				      "record with --no-agent" },
		[PM_GAP_AGENT_FAILED] = { "agent_failed", "programs left the agent no way to work",
					  "record with --no-agent" },
		[PM_GAP_FILTERED] = { "filtered", "programs set a filter on system calls",
				      "record with --no-agent" },
		[PM_GAP_TAKEN_OVER] = { "taken_over", "programs worked for another recorder",
					"run one recorder at a time" },
		[PM_GAP_THREAD] = { "thread", "threads had no timer or too small a signal stack",
				    "raise `ulimit -i`, or record with --no-agent" },
	};
	return &causes[gap];
}

static double share_of(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}

static uint64_t excess(uint64_t a, uint64_t b)
{
	return a - PM_MIN(a, b);
}

static size_t index_of_largest(const uint64_t *amounts, size_t count)
{
	size_t largest = 0;
	for (size_t i = 1; i < count; i++)
		largest = amounts[i] > amounts[largest] ? i : largest;
	return largest;
}

uint64_t pm_bursts_sum(const struct pm_burst_totals *totals, enum pm_fact first, size_t count)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < count; i++)
		sum = pm_saturating_add(sum, totals->of[first + i]);
	return sum;
}

uint64_t pm_bursts_independent(const struct pm_burst_totals *totals)
{
	uint64_t bursts = pm_saturating_add(totals->of[PM_FACT_AGENT_BURSTS],
					    totals->of[PM_FACT_OUTSIDE_BURSTS]);
	return pm_saturating_add(bursts, totals->of[PM_FACT_OLD_BURSTS]);
}

static uint64_t lost_slots(const struct pm_burst_totals *totals)
{
	return excess(pm_bursts_sum(totals, PM_FACT_CUT_SLOTS, PM_CUT_COUNT),
		      totals->of[PM_FACT_MADE_UP_SLOTS]);
}

uint64_t pm_bursts_window_slots(const struct pm_burst_totals *totals)
{
	return pm_saturating_add(totals->of[PM_FACT_COVERED_SLOTS], lost_slots(totals));
}

double pm_bursts_lost_share(const struct pm_burst_totals *totals)
{
	return share_of(lost_slots(totals), pm_bursts_window_slots(totals));
}

/** Only what the kernel cut short is made up for, and that is mostly at system calls. */
enum pm_cut pm_bursts_worst_cut(const struct pm_burst_totals *totals)
{
	uint64_t lost[PM_CUT_COUNT];
	memcpy(lost, &totals->of[PM_FACT_CUT_SLOTS], sizeof(lost));
	uint64_t made_up = totals->of[PM_FACT_MADE_UP_SLOTS];
	uint64_t at_calls = lost[PM_CUT_AT_SYSTEM_CALL];
	lost[PM_CUT_AT_SYSTEM_CALL] = excess(at_calls, made_up);
	lost[PM_CUT_AT_ABSENT_PAGE] =
		excess(lost[PM_CUT_AT_ABSENT_PAGE], excess(made_up, at_calls));
	return (enum pm_cut)index_of_largest(lost, PM_CUT_COUNT);
}

double pm_bursts_sampled_share(const struct pm_burst_totals *totals)
{
	uint64_t user_ns = totals->of[PM_FACT_USER_NS];
	return 1 - share_of(excess(user_ns, totals->of[PM_FACT_SAMPLED_NS]), user_ns);
}

static bool put_old_bursts(const struct pm_burst_totals *totals, struct pm_buffer *out)
{
	if (share_of(totals->of[PM_FACT_OLD_BURSTS], pm_bursts_independent(totals)) <=
	    SKEWING_SHARE)
		return false;
	pm_buffer_text(out, "an earlier perfmill computed its branches, so slow code counts too "
			    "much, and code after system calls and clock reads too little; record "
			    "again");
	return true;
}

static bool put_missed_ticks(const struct pm_burst_totals *totals, struct pm_buffer *out)
{
	struct pm_burst_totals harmful = *totals;
	harmful.of[PM_FACT_MISSES + PM_MISS_OVER_BUDGET] = 0;
	uint64_t missed = pm_bursts_sum(&harmful, PM_FACT_MISSES, PM_MISS_COUNT);
	uint64_t ticks = pm_saturating_add(pm_bursts_sum(totals, PM_FACT_MISSES, PM_MISS_COUNT),
					   pm_bursts_independent(totals));
	if (ticks < LEAST_TICKS || share_of(missed, ticks) <= SKEWING_SHARE)
		return false;
	const struct pm_burst_cause *cause = pm_miss_cause(
		(enum pm_miss)index_of_largest(&harmful.of[PM_FACT_MISSES], PM_MISS_COUNT));
	pm_buffer_printf(out, "%.0f%% of the ticks gave no sample, most as %s; %s",
			 100 * share_of(missed, ticks), cause->words, cause->remedy);
	return true;
}

/**
 * Where system calls are far closer together than a window is long, a loss thins out all the code
 * between them alike. It then shifts counts only to code whose bursts are complete, if there is
 * any.
 */
static double harm_of_cuts(const struct pm_burst_totals *totals)
{
	double lost = pm_bursts_lost_share(totals);
	uint64_t bursts = pm_bursts_independent(totals);
	if (totals->of[PM_FACT_MADE_UP_BURSTS] / MADE_UP_IN_DENSE_CALLS < bursts || lost > 0.5 ||
	    pm_bursts_worst_cut(totals) != PM_CUT_AT_SYSTEM_CALL)
		return lost;
	return share_of(totals->of[PM_FACT_COMPLETE_BURSTS], bursts) > SKEWING_SHARE ? lost : 0;
}

static bool put_cut_windows(const struct pm_burst_totals *totals, const char *place,
			    struct pm_buffer *out)
{
	double lost = pm_bursts_lost_share(totals);
	if (pm_bursts_independent(totals) < LEAST_TICKS || harm_of_cuts(totals) <= SKEWING_SHARE)
		return false;
	enum pm_cut cut = pm_bursts_worst_cut(totals);
	bool is_outside = totals->of[PM_FACT_OUTSIDE_BURSTS] > totals->of[PM_FACT_AGENT_BURSTS];
	pm_buffer_printf(out,
			 "bursts lost %.0f%% of their time by ending early, most %s%s%s, so the "
			 "code after that counts too little; %s",
			 100 * lost, pm_cut_cause(cut)->words, place ? " in " : "",
			 place ? place : "",
			 is_outside && cut <= PM_CUT_AT_ABSENT_PAGE ? USE_AN_AGENT :
								      pm_cut_cause(cut)->remedy);
	return true;
}

static bool put_unsampled_time(const struct pm_burst_totals *totals, struct pm_buffer *out)
{
	size_t gap = index_of_largest(&totals->of[PM_FACT_GAPS], PM_GAP_COUNT);
	bool is_explained = totals->of[PM_FACT_GAPS + gap];
	double sampled = pm_bursts_sampled_share(totals);
	uint64_t unsampled_ns = excess(totals->of[PM_FACT_USER_NS], totals->of[PM_FACT_SAMPLED_NS]);
	/* At a low rate, the time since the last tick is much. */
	uint64_t tick_ns =
		totals->of[PM_FACT_SAMPLED_NS] / PM_MAX(pm_bursts_independent(totals), 1);
	if (unsampled_ns < LEAST_UNSAMPLED_NS || unsampled_ns / LEAST_TICKS < tick_ns ||
	    1 - sampled <= (is_explained ? SKEWING_SHARE : UNEXPLAINED_SKEWING_SHARE))
		return false;
	pm_buffer_printf(out, "the samples account for only %.0f%% of the user time",
			 100 * sampled);
	const struct pm_burst_cause *cause = pm_gap_cause((enum pm_gap)gap);
	if (is_explained)
		pm_buffer_printf(out, ", as %s; %s", cause->words, cause->remedy);
	else if (totals->of[PM_FACT_OUTSIDE_BURSTS] > totals->of[PM_FACT_AGENT_BURSTS])
		pm_buffer_text(out, "; " USE_AN_AGENT);
	else
		pm_buffer_text(out, "; the rest may be in processes that end within a millisecond, "
				    "or in threads that the C library did not start: train on "
				    "larger inputs, or record with --no-agent");
	return true;
}

static bool put_ticks_in_step(const struct pm_burst_totals *totals, struct pm_buffer *out)
{
	uint64_t bursts = pm_bursts_independent(totals);
	double share = share_of(totals->of[PM_FACT_IN_STEP_BURSTS], bursts);
	if (bursts < LEAST_TICKS || share <= SKEWING_SHARE_IN_STEP)
		return false;
	pm_buffer_printf(out,
			 "%.0f%% of the ticks fell into the first milliseconds of a process or "
			 "thread, where without perf events they favour some moments; train on "
			 "larger inputs, or allow perf events",
			 100 * share);
	return true;
}

bool pm_bursts_put_skew(const struct pm_burst_totals *totals, const char *place,
			struct pm_buffer *out)
{
	return put_old_bursts(totals, out) || put_missed_ticks(totals, out) ||
	       put_cut_windows(totals, place, out) || put_unsampled_time(totals, out) ||
	       put_ticks_in_step(totals, out);
}
