/* Goes on by the kernel's chain of frame pointers where unwinding a stack dump has stopped. */
#ifndef PM_RESOLVE_UNWIND_ONWARD_H
#define PM_RESOLVE_UNWIND_ONWARD_H

#include "resolve/chain_check.h"
#include "resolve/unwinder.h"

/** A sample with both a stack dump and the user part of a call chain. */
struct pm_onward {
	const struct pm_sample *sample;
	const struct pm_space *space;
	struct pm_words callers; /* that part, after the address that was sampled */
	bool is_at_limit;	 /* the kernel would have cut a longer one */
};

/**
 * Appends to @stack, which unwinding left at @stop, the callers that only the chain has. @checker
 * marks those that the chain skips. Unless they lead to a root, the stack still counts as cut.
 */
struct pm_error *pm_unwind_onward(const struct pm_onward *onward, const struct pm_unwind_stop *stop,
				  struct pm_chain_checker *checker, struct pm_stack *stack);

#endif
