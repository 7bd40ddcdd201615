#include "record/look_ahead/look_ahead.h"

#ifdef __x86_64__
#include "base/file.h"
#include "record/look_ahead/hold.h"
#include "record/look_ahead/sandbox.h"
#include "record/look_ahead/worker.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/eventfd.h>

#define TICK_RING_PAGES 16
/* Below this a profile is mostly noise. */
#define ADVISED_BURSTS 1000
#define WHY_FORBIDDEN                                                                          \
	"another debugger has it, or ptrace is not permitted (`perfmill doctor` shows how to " \
	"allow it)"
#define WHY_NOT_STOPPED                                                                         \
	"a main or parent thread with siblings is not stopped; --always-stop stops it, at the " \
	"risk of EINTR in the others"

struct pm_look_ahead {
	struct pm_counter_set counters;
	struct pm_outbox outbox;
	struct pm_budget budget;
	PM_VECTOR(struct pm_burst_worker *) workers;
	int stop_fd;
};

PM_DEFINE_AUTO(pm_look_ahead, pm_look_ahead_close)

struct pm_error *pm_look_ahead_try(pid_t tid)
{
	if (!pm_hold_is_permitted(tid))
		return pm_error_new(
			PM_EREFUSED,
			"computing branches takes ptrace, which is not permitted on process %d; "
			"`perfmill doctor` shows how to allow it",
			tid);
	PM_AUTO(pm_sandbox) sandbox = NULL;
	return pm_sandbox_open(&sandbox);
}

struct pm_error *pm_look_ahead_open(const struct pm_plan *plan, const struct pm_id_list *threads,
				    pid_t child, struct pm_look_ahead **out)
{
	PM_TRY(pm_look_ahead_try(threads->ids.items[0]));
	/* Each CPU's worker keeps several files open. */
	pm_kernel_raise_descriptor_limit();
	PM_AUTO(pm_look_ahead) look_ahead = calloc(1, sizeof(*look_ahead));
	PM_TRY_ALLOC(look_ahead);
	look_ahead->outbox =
		(struct pm_outbox){ .attr = plan->first->attr,
				    .event_id = pm_load_u64(plan->first->ids.data, false),
				    .lock = PTHREAD_MUTEX_INITIALIZER };
	look_ahead->budget.is_unlimited = !plan->limits_overhead;
	look_ahead->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (look_ahead->stop_fd < 0)
		return pm_error_system(errno, "cannot start computing branches");
	const struct pm_counter_request ticks = { .attr = pm_ticks_attr(&plan->first->attr),
						  .encodings = &plan->first->encodings };
	look_ahead->counters.skips_offline_cpus = true; /* a worker runs on its ring's CPU */
	PM_TRY(pm_counter_set_map(&look_ahead->counters, &ticks.attr, TICK_RING_PAGES, true));
	PM_TRY(pm_counter_set_add(&look_ahead->counters, &ticks, threads, NULL));
	PM_TRY(PM_VECTOR_RESERVE(&look_ahead->workers, look_ahead->counters.rings.count));
	PM_VECTOR_EACH(ring, &look_ahead->counters.rings) {
		const struct pm_burst_worker_options options = { .ring = ring,
								 .outbox = &look_ahead->outbox,
								 .budget = &look_ahead->budget,
								 .burst_length = plan->burst_length,
								 .always_stops = plan->always_stops,
								 .child = child,
								 .stop_fd = look_ahead->stop_fd };
		PM_TRY(pm_burst_worker_start(
			&options, &look_ahead->workers.items[look_ahead->workers.count]));
		look_ahead->workers.count++;
	}
	*out = PM_MOVE(look_ahead);
	return NULL;
}

void pm_look_ahead_enable(struct pm_look_ahead *look_ahead, bool is_enabled)
{
	pm_counter_set_enable(&look_ahead->counters, is_enabled);
}

void pm_look_ahead_take(struct pm_look_ahead *look_ahead, struct pm_buffer *out)
{
	pm_outbox_take_records(&look_ahead->outbox, out);
}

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
		     " at an instruction that is not run, %" PRIu64 " at a fault, %" PRIu64
		     " at the limit of pages or instructions",
		     ends[PM_BURST_AT_SYSTEM_CALL], ends[PM_BURST_AT_REFUSED_INSTRUCTION],
		     ends[PM_BURST_AT_FAULT], ends[PM_BURST_AT_LIMIT]);
	pm_notes_add(notes, PM_NOTE_DETAIL, "a burst took %" PRIu64 " microseconds on average",
		     counts->took_ns / bursts / 1000);
	report_nonstop_bursts(counts, bursts, notes);
	if (bursts < ADVISED_BURSTS)
		pm_notes_add(
			notes, PM_NOTE_SUMMARY,
			"a compiler profile wants %d bursts or more: record longer, or raise -F",
			ADVISED_BURSTS);
}

struct pm_error *pm_look_ahead_report(struct pm_look_ahead *look_ahead, struct pm_notes *notes)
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
	};
	const struct pm_burst_counts counts = pm_outbox_take_counts(&look_ahead->outbox);
	uint64_t bursts = 0;
	for (size_t end = 0; end < PM_BURST_END_COUNT; end++)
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

void pm_look_ahead_close(struct pm_look_ahead *look_ahead)
{
	if (!look_ahead)
		return;
	eventfd_write(look_ahead->stop_fd, 1);
	bool is_in_use = false;
	PM_VECTOR_EACH(worker, &look_ahead->workers)
		is_in_use |= !pm_burst_worker_finish(*worker);
	if (is_in_use) {
		pm_counter_set_enable(&look_ahead->counters, false);
		return;
	}
	PM_VECTOR_FINI(&look_ahead->workers);
	pm_counter_set_fini(&look_ahead->counters);
	pm_packer_fini(&look_ahead->outbox.records);
	pm_file_close(&look_ahead->stop_fd);
	free(look_ahead);
}
#endif
