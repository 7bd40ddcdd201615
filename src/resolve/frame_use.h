/*
 * What a function has done with the frame pointer at one of its addresses. A *frame record* is the
 * caller's frame pointer and the return address, side by side. The kernel follows the chain of
 * these records, and takes on trust that every function has made one.
 */
#ifndef PM_RESOLVE_FRAME_USE_H
#define PM_RESOLVE_FRAME_USE_H

#include "resolve/code_site.h"

/* The first four values are kept in two bits. */
enum pm_frame_use {
	PM_FRAME_UNKNOWN,
	PM_FRAME_LINKED,      /* it points at the function's own record: the next is the caller */
	PM_FRAME_UNTOUCHED,   /* it is still the caller's, so a chain skips the caller */
	PM_FRAME_OVERWRITTEN, /* the function may use it for anything */
	PM_FRAME_GENERATED,   /* a JIT's code without tables, which is taken to be linked */
	PM_FRAME_SIGNAL,      /* a trampoline: a chain skips the code that was interrupted */
	PM_FRAME_ROOT,	      /* the start of a thread */
	PM_FRAME_PLANTED,     /* the start of a coroutine: see pm_site_is_planted() */
};

/**
 * *@out_range is code for which the answer is the same. That is so for sampled addresses, and for
 * return addresses only if it is PM_FRAME_LINKED. It may be empty.
 */
enum pm_frame_use pm_frame_use_at(const struct pm_unwind_site *site,
				  struct pm_code_range *out_range);
/** By a table's @row alone, for code whose instructions are not at hand. */
enum pm_frame_use pm_frame_use_of_row(const struct pm_register_layout *layout,
				      const struct pm_cfi_row *row);

#endif
