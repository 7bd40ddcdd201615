/* Steps over a frame in code that a JIT compiler made, where there is no binary to ask. */
#ifndef PM_RESOLVE_UNWIND_GENERATED_H
#define PM_RESOLVE_UNWIND_GENERATED_H

#include "machine/space.h"
#include "perfdata/sample.h"
#include "resolve/unwind_cache.h"
#include "resolve/unwind_step.h"

#define PM_GENERATED_RULE_SLOTS 512

struct pm_generated_rule {
	const struct pm_named_code *code;
	uint64_t vaddr; /* to look up */
	struct pm_unwind_rule rule;
};

/** All zeros is one that has remembered nothing. */
struct pm_generated_unwinder {
	struct pm_generated_rule rules[PM_GENERATED_RULE_SLOTS];
};

/**
 * Goes by a jitdump's table if there is one, and else by the frame pointer. The frame before @frame
 * is its callee, if it is a return address. False when the caller cannot be found.
 */
bool pm_unwind_step_generated(struct pm_generated_unwinder *unwinder, struct pm_unwind_cache *cache,
			      struct pm_unwind_walk *walk, const struct pm_frame *frame);

#endif
