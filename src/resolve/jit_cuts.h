/* Counts the stacks that break off in JIT code, whose remedy depends on the runtime. */
#ifndef PM_RESOLVE_JIT_CUTS_H
#define PM_RESOLVE_JIT_CUTS_H

#include "resolve/jit.h"
#include "resolve/jit_runtimes.h"

#define PM_JIT_RECENT_PROCESSES 64

struct pm_jit_recent_process {
	int32_t pid;
	uint64_t started_ns;
	const struct pm_jit_runtime *runtime;
};

/** One for each thread. All zeros is an empty one. */
struct pm_jit_cuts {
	uint64_t stacks; /* whole ones too */
	uint64_t by_runtime[PM_JIT_RUNTIME_COUNT];
	struct pm_jit_recent_process recent[PM_JIT_RECENT_PROCESSES];
	struct pm_jit_runtime_cache runtimes;
};

bool pm_frame_is_jit(const struct pm_frame *frame);

static inline bool pm_stack_is_cut_in_jit(const struct pm_stack *stack)
{
	return (stack->end == PM_STACK_NO_UNWIND_INFO || stack->end == PM_STACK_BROKEN_CHAIN) &&
	       stack->depth && pm_frame_is_jit(&stack->frames[stack->depth - 1]);
}

/** Counts a stack of @view's process that is cut in JIT code. */
void pm_jit_cuts_count(struct pm_jit_cuts *cuts, const struct pm_view *view);
void pm_jit_cuts_add(struct pm_jit_cuts *sum, const struct pm_jit_cuts *part);
void pm_jit_cuts_report(const struct pm_jit_cuts *cuts, struct pm_notes *notes);
/** The remedy for the runtime with the most cuts, if they are @least or more; else NULL. */
const char *pm_jit_cuts_remedy(const struct pm_jit_cuts *cuts, uint64_t least);

#endif
