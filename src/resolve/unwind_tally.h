/* Counts how unwound stacks ended, and tells the user how to record the cut ones whole. */
#ifndef PM_RESOLVE_UNWIND_TALLY_H
#define PM_RESOLVE_UNWIND_TALLY_H

#include "base/architecture.h"
#include "base/notes.h"

/* Sizes are counted in steps of 4 KiB up to perf's limit. The last step is for all beyond it. */
#define PM_DUMP_SIZE_STEP 4096
#define PM_DUMP_SIZE_STEPS 17

enum pm_unwind_end {
	PM_UNWIND_GOES_ON,
	PM_UNWIND_COMPLETE,
	PM_UNWIND_DUMP_TOO_SMALL,
	PM_UNWIND_NOT_COPIED, /* a larger dump would not have held the rest either */
	PM_UNWIND_RED_ZONE,   /* nor what lies below the stack pointer */
	PM_UNWIND_NO_BINARY,
	PM_UNWIND_NO_RULE,
	PM_UNWIND_NO_JIT_RULE, /* reported by resolve/jit_cuts.h, which knows the runtime */
	PM_UNWIND_UNMAPPED,    /* the sampled address itself */
	PM_UNWIND_TOO_DEEP,
	PM_UNWIND_UNSUPPORTED,
	PM_UNWIND_END_COUNT,
};

/** Sums and maxima only, so that it does not matter which thread saw which sample. */
struct pm_unwind_tally {
	uint64_t ends[PM_UNWIND_END_COUNT];
	/* Of the stacks that ended with PM_UNWIND_DUMP_TOO_SMALL. */
	uint64_t wanted_sizes[PM_DUMP_SIZE_STEPS];
	uint64_t dump_size;
	enum pm_architecture unsupported;
};

/** Notes that a dump of @dump_size bytes was too small for a stack of about @wanted_size. */
void pm_unwind_tally_want(struct pm_unwind_tally *tally, uint64_t dump_size, uint64_t wanted_size);
void pm_unwind_tally_add(struct pm_unwind_tally *sum, const struct pm_unwind_tally *part);
void pm_unwind_tally_report(const struct pm_unwind_tally *tally, struct pm_notes *notes);

#endif
