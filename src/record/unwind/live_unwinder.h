/* From one sample of a running process to its call chain, as perfdata/unwound_chain.h has it. */
#ifndef PM_RECORD_UNWIND_LIVE_UNWINDER_H
#define PM_RECORD_UNWIND_LIVE_UNWINDER_H

#include "machine/view.h"
#include "perfdata/sample.h"

struct pm_live_unwinder;

struct pm_error *pm_live_unwinder_new(enum pm_architecture architecture, bool copies_files,
				      struct pm_live_unwinder **out);
void pm_live_unwinder_free(struct pm_live_unwinder *live);
PM_DEFINE_AUTO(pm_live_unwinder, pm_live_unwinder_free)

/** Lends the chain of @sample until the next call. Every caller in it is an address of code. */
struct pm_error *pm_live_unwinder_chain(struct pm_live_unwinder *live, const struct pm_view *view,
					const struct pm_sample *sample, struct pm_words *out);

/**
 * For a handler of SIGBUS. The target may write over a binary while its samples are unwound, and
 * that must not end the recording. True if this thread was unwinding and can now go on.
 */
bool pm_live_unwinder_survive_fault(void *address);

#endif
