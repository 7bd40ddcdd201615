/*
 * A look at a thread that is not stopped. Its registers are those of its tick, which lack the
 * vector unit's, and its memory is as it was then only for as long as it stays off the CPU.
 */
#ifndef PM_RECORD_LOOK_AHEAD_NONSTOP_H
#define PM_RECORD_LOOK_AHEAD_NONSTOP_H

#include "os/maps.h"
#include "record/look_ahead/channel.h"
#include "record/look_ahead/stop_policy.h"

struct pm_glance {
	const struct pm_ticked_thread *thread; /* set by the caller */
	bool has_moved;
	struct pm_maps maps; /* read when they are first needed */
};

/** Fills @out with what can be known of the state of @tick's thread. */
void pm_glance_state(const struct pm_tick *tick, struct pm_thread_state *out);
/** Whether all that has been read of the thread's memory so far is as it was at the tick. */
bool pm_glance_is_in_time(struct pm_glance *glance);
/** Whether the page at @vaddr, which has just been read, is as it was at the tick. */
bool pm_glance_trusts_page(struct pm_glance *glance, uint64_t vaddr);
void pm_glance_fini(struct pm_glance *glance);

#endif
