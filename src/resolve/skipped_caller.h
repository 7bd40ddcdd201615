/*
 * What lies between a function without a frame record and the next return address of its chain.
 * That address follows the call to the function that made the record, which is thus known if the
 * call is direct. If only one of that function's own calls can have led on to the first function
 * without another record being made, the skipped return address is known too.
 */
#ifndef PM_RESOLVE_SKIPPED_CALLER_H
#define PM_RESOLVE_SKIPPED_CALLER_H

#include "base/interner.h"
#include "resolve/code_site.h"

#include <pthread.h>

enum pm_skipped_kind {
	PM_SKIPPED_GARBAGE,   /* no frame record can hold that return address */
	PM_SKIPPED_UNKNOWN,   /* callers are missing */
	PM_SKIPPED_FUNCTION,  /* the outermost of them starts at `elf_addr` */
	PM_SKIPPED_OUTERMOST, /* the outermost of them has the return address `elf_addr` */
	PM_SKIPPED_ONE,	      /* the only one has the return address `elf_addr` */
	PM_SKIPPED_NONE,
};

struct pm_skipped {
	enum pm_skipped_kind kind;
	uint64_t elf_addr;
};

/* In place of an inner function: code that a signal interrupted, wherever it was. */
#define PM_INNER_INTERRUPTED UINT64_MAX

/** What all threads have found out so far. Initialize `lock`, and zero the rest. */
struct pm_skipped_answers {
	pthread_mutex_t lock;
	struct pm_interner questions;
	PM_VECTOR(struct pm_skipped) answers;
};

/** Empties it. */
void pm_skipped_answers_fini(struct pm_skipped_answers *shared);

/** The functions that one thread has read. Set `shared`, and zero the rest. */
struct pm_skipped_callers {
	struct pm_skipped_answers *shared;
	struct pm_interner functions;
	PM_VECTOR(struct pm_function_exits) summaries; /* by function */
	PM_VECTOR(struct pm_code_exit) exits;
};

void pm_skipped_callers_fini(struct pm_skipped_callers *known);

/**
 * @outer is the chain's next return address. @inner_elf_addr is the start of the function without
 * a record, or 0 when that is not in the same binary.
 */
struct pm_error *pm_skipped_callers_find(struct pm_skipped_callers *known,
					 const struct pm_unwind_site *outer,
					 uint64_t inner_elf_addr, struct pm_skipped *out);

#endif
