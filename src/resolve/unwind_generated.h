/* Steps over a frame in code that a JIT compiler made, where there is no binary to ask. */
#ifndef PM_RESOLVE_UNWIND_GENERATED_H
#define PM_RESOLVE_UNWIND_GENERATED_H

#include "machine/space.h"
#include "perfdata/sample.h"
#include "resolve/unwind_cache.h"
#include "resolve/unwind_step.h"

#define PM_GENERATED_RULE_SLOTS 512

/** Sets the `code` of @frame, if it has any. */
typedef struct pm_error *pm_code_namer(void *context, struct pm_frame *frame);

struct pm_generated_rule {
	const struct pm_named_code *code;
	uint64_t vaddr; /* to look up */
	struct pm_unwind_rule rule;
};

/** All zeros is one that knows no jitdumps. */
struct pm_generated_unwinder {
	pm_code_namer *name;
	void *context;
	struct pm_generated_rule rules[PM_GENERATED_RULE_SLOTS];
};

/**
 * Goes by a jitdump's table if there is one, and else by the frame pointer. The frame before @frame
 * is its callee, if it is a return address.
 */
struct pm_error *pm_unwind_step_generated(struct pm_generated_unwinder *unwinder,
					  struct pm_unwind_cache *cache,
					  struct pm_unwind_walk *walk, struct pm_frame *frame,
					  bool *out_moved);

#endif
