#include "resolve/jit_cuts.h"

#include <inttypes.h>

/* Up to this share they need -v: every runtime has prologues, and stubs without a frame. */
#define USUAL_PERCENT 1

bool pm_frame_is_jit(const struct pm_frame *frame)
{
	return frame->mode == PM_MODE_USER &&
	       (frame->code || (frame->module && pm_jit_may_name(frame->module)));
}

void pm_jit_cuts_count(struct pm_jit_cuts *cuts, const struct pm_view *view)
{
	struct pm_jit_recent_process *known =
		&cuts->recent[(uint32_t)view->pid % PM_JIT_RECENT_PROCESSES];
	if (!known->runtime || known->pid != view->pid || known->started_ns != view->started_ns) {
		known->pid = view->pid;
		known->started_ns = view->started_ns;
		known->runtime = pm_jit_runtime_of_space(view->user, &cuts->runtimes);
	}
	cuts->by_runtime[known->runtime - pm_jit_runtimes]++;
}

void pm_jit_cuts_add(struct pm_jit_cuts *sum, const struct pm_jit_cuts *part)
{
	sum->stacks += part->stacks;
	for (size_t i = 0; i < PM_JIT_RUNTIME_COUNT; i++)
		sum->by_runtime[i] += part->by_runtime[i];
}

void pm_jit_cuts_report(const struct pm_jit_cuts *cuts, struct pm_notes *notes)
{
	for (size_t i = 0; i < PM_JIT_RUNTIME_COUNT; i++) {
		uint64_t count = cuts->by_runtime[i];
		if (!count)
			continue;
		const char *remedy = pm_jit_runtimes[i].for_callers;
		double percent = 100.0 * (double)count / (double)cuts->stacks;
		pm_notes_add(
			notes, percent > USUAL_PERCENT ? PM_NOTE_WARNING : PM_NOTE_DETAIL,
			"%" PRIu64 " of %" PRIu64 " stacks (%s%.1f%%) %s truncated: they reach "
			"JIT code that has neither a frame pointer nor unwind tables%s%s",
			count, cuts->stacks, percent < 0.1 ? "under " : "", PM_MAX(percent, 0.1),
			count == 1 ? "is" : "are", remedy ? "; " : "", remedy ? remedy : "");
	}
}

const char *pm_jit_cuts_remedy(const struct pm_jit_cuts *cuts, uint64_t least)
{
	size_t most = 0;
	for (size_t i = 1; i < PM_JIT_RUNTIME_COUNT; i++)
		most = cuts->by_runtime[i] > cuts->by_runtime[most] ? i : most;
	return cuts->by_runtime[most] >= PM_MAX(least, 1) ? pm_jit_runtimes[most].for_callers :
							    NULL;
}
