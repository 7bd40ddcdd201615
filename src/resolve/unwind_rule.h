/* How to get from a frame to its caller, small enough to keep for every address. */
#ifndef PM_RESOLVE_UNWIND_RULE_H
#define PM_RESOLVE_UNWIND_RULE_H

#include "resolve/code_site.h"

/* AArch64 has the most callee-saved registers: x19 to x30. */
#define PM_RULE_MAX_SAVED 12

enum pm_unwind_rule_kind {
	PM_RULE_OFFSETS,	/* the CFA is a register plus a number, and saves lie around it */
	PM_RULE_FULL_ROW,	/* anything else that a table can say */
	PM_RULE_SIGNAL_CONTEXT, /* a signal trampoline */
	PM_RULE_FRAME_POINTER,	/* no table, but code that keeps a chain of frames */
	PM_RULE_OUTERMOST,
	PM_RULE_PLANTED,     /* outermost too: see pm_site_is_planted() */
	PM_RULE_OTHER_STACK, /* the caller is on a stack that the sample has no copy of */
	PM_RULE_NO_BINARY,
	PM_RULE_NONE,
};

struct pm_unwind_rule {
	uint8_t kind;
	uint8_t trampoline; /* PM_RULE_SIGNAL_CONTEXT: which of the layout's */

	/* PM_RULE_OFFSETS. Saves are counted in bytes from the CFA, and then in words. */
	uint8_t cfa_register;
	uint8_t saved_count;
	int32_t cfa_offset;
	int32_t lowest_save_offset;
	uint8_t saved_registers[PM_RULE_MAX_SAVED];
	uint8_t saved_slots[PM_RULE_MAX_SAVED];
	uint8_t highest_slot;

	bool is_from_row; /* a PM_RULE_FULL_ROW, or the PM_RULE_OFFSETS that a row was reduced to */
};

/**
 * Where no table covers @site, the rule is what its code shows for certain. *@out_row is that of
 * a rule that `is_from_row`.
 */
struct pm_unwind_rule pm_unwind_rule_at(const struct pm_unwind_site *site,
					struct pm_cfi_row *out_row);
/** The rule for any @row. It is PM_RULE_FULL_ROW when no smaller one says the same. */
struct pm_unwind_rule pm_unwind_rule_from_row(const struct pm_register_layout *layout,
					      const struct pm_cfi_row *row);

/** The rule of a function that has no frame, and has pushed @words since it was called. */
struct pm_unwind_rule pm_unwind_rule_without_frame(const struct pm_register_layout *layout,
						   int words);

/** The offset from the CFA at which a PM_RULE_OFFSETS @rule finds register @number, if any. */
bool pm_unwind_rule_saves(const struct pm_unwind_rule *rule,
			  const struct pm_register_layout *layout, unsigned number,
			  int64_t *out_offset);

#endif
