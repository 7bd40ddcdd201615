/*
 * Nearly every caller is found from the stack pointer or the frame pointer alone. *Skimming*
 * follows just those two, by rules that fit the nearest cache, and leaves the other registers
 * unknown. It stops before any step that is not of this kind.
 */
#ifndef PM_RESOLVE_UNWIND_SKIM_H
#define PM_RESOLVE_UNWIND_SKIM_H

#include "machine/space.h"
#include "resolve/frame.h"
#include "resolve/unwind_step.h"

#define PM_SKIM_RULE_BITS 12

/** As in struct pm_unwind_rule. */
struct pm_skim_rule {
	uint64_t key; /* of the module and the offset; 0 in a free slot */
	uint16_t cfa_offset;
	int16_t lowest_save_offset;
	uint8_t return_slot;
	uint8_t frame_slot; /* UINT8_MAX if the frame pointer is not saved */
	uint8_t highest_slot;
	bool is_from_frame_pointer;
};

/** One for each thread. All zeros is an empty one. */
struct pm_skim_rules {
	const struct pm_register_layout *layout; /* of the first rule, and so of all */
	struct pm_skim_rule slots[1 << PM_SKIM_RULE_BITS];
};

/** Keeps the @rule of @frame, if it is of use. */
void pm_skim_rules_add(struct pm_skim_rules *rules, const struct pm_register_layout *layout,
		       const struct pm_frame *frame, const struct pm_unwind_rule *rule);
/** Whether @rule gives the same with no registers but those that skimming follows. */
bool pm_skim_serves(const struct pm_register_layout *layout, const struct pm_unwind_rule *rule);
/** Whether @walk stands at a frame from which it can skim. */
bool pm_skim_can_start(const struct pm_skim_rules *rules, const struct pm_unwind_walk *walk);
/** Goes on from the last frame of @stack, which lies in *@mapping, and adds what it passes. */
void pm_skim(const struct pm_skim_rules *rules, const struct pm_space *space,
	     const struct pm_mapping **mapping, struct pm_unwind_walk *walk,
	     struct pm_stack *stack);

#endif
