/*
 * Checks a chain of frame pointers against the binaries' unwind tables, so that it shows no call
 * that was not made. A skipped caller is put back where it is certain, and else marked as missing.
 * Garbage is cut off. Frames whose binary is missing stay as they are.
 */
#ifndef PM_RESOLVE_CHAIN_CHECK_H
#define PM_RESOLVE_CHAIN_CHECK_H

#include "resolve/frame_use_cache.h"
#include "resolve/skipped_caller.h"

#define PM_BRIDGE_SLOTS 4096

/** What lies between a frame without a record and the next one of its chain. */
struct pm_bridge {
	const struct pm_module *inner_module;
	const struct pm_module *outer_module;
	struct pm_code_range inner; /* the offsets that it holds for */
	uint64_t outer_offset;
	uint64_t distance; /* from the outer frame to the caller that is known */
	enum pm_skipped_kind kind;
};

/** What the checkers of one recording find out together. */
struct pm_chain_findings;

struct pm_error *pm_chain_findings_new(struct pm_chain_findings **out);
void pm_chain_findings_free(struct pm_chain_findings *findings);

/** One for each thread. */
struct pm_chain_checker {
	struct pm_skipped_callers skipped;
	struct pm_frame_use_cache uses;
	struct pm_bridge bridges[PM_BRIDGE_SLOTS];
};

struct pm_error *pm_chain_checker_new(struct pm_binaries *binaries,
				      struct pm_chain_findings *findings,
				      struct pm_chain_checker **out);
void pm_chain_checker_free(struct pm_chain_checker *checker);

/**
 * Checks the callers of frame @first of @stack. Frames of JIT code have their names already.
 * Changes stack->end only if it cuts the stack or finds its root.
 */
struct pm_error *pm_chain_check(struct pm_chain_checker *checker, struct pm_stack *stack,
				size_t first);

enum pm_likeness { PM_UNKNOWN_FUNCTION, PM_SAME_FUNCTION, PM_OTHER_FUNCTION };

/** Whether @other lies in the function of @frame. */
struct pm_error *pm_chain_compare_functions(struct pm_chain_checker *checker,
					    const struct pm_frame *frame,
					    const struct pm_frame *other, enum pm_likeness *out);

/**
 * Replaces the innermost frame by @leaf, a little earlier in time. The callers may not be the same
 * if that is in another function.
 */
struct pm_error *pm_chain_replace_leaf(struct pm_chain_checker *checker, struct pm_stack *stack,
				       const struct pm_frame *leaf);

#endif
