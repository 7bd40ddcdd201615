/* Turns the registers of a frame into those of its caller. */
#ifndef PM_RESOLVE_UNWIND_STEP_H
#define PM_RESOLVE_UNWIND_STEP_H

#include "object/cfi/expression.h"
#include "perfdata/sample.h"
#include "resolve/unwind_rule.h"

#define PM_SMALLEST_PAGE 4096

struct pm_unwind_walk {
	const struct pm_register_layout *layout;
	struct pm_cfi_state state;
	uint64_t registers[PM_REGISTER_COUNT];
	/* The frame was sampled or interrupted, so its program counter is no return address. */
	bool is_interrupted;
	/* AArch64's frame records may lie anywhere in a frame, so after one this is a lower bound.
	 */
	bool is_stack_pointer_vague;
};

/** False when @sample lacks the stack pointer or the program counter. */
bool pm_unwind_walk_start(struct pm_unwind_walk *walk, const struct pm_register_layout *layout,
			  const struct pm_sample *sample);

/*
 * Each step returns false when the caller cannot be found. If that was for want of memory outside
 * the dump, state.missed_vaddr says where. The stack pointer rises with every call, so walks end.
 */
bool pm_unwind_step_by_offsets(struct pm_unwind_walk *walk, const struct pm_unwind_rule *rule);
bool pm_unwind_step_by_row(struct pm_unwind_walk *walk, const struct pm_cfi_row *row);
bool pm_unwind_step_by_frame_pointer(struct pm_unwind_walk *walk);
bool pm_unwind_step_over_signal(struct pm_unwind_walk *walk,
				const struct pm_signal_trampoline *trampoline);

/** Whether the stack pointer is at a signal frame of AArch64, which a magic number shows. */
bool pm_unwind_walk_is_at_signal_frame(struct pm_unwind_walk *walk);

#endif
