/*
 * Reads the state of a thread without stopping it. The registers come from its tick, which has no
 * vector registers. Its memory stays as it was at the tick only while it is kept off the CPU.
 */
#ifndef PM_RECORD_LOOK_AHEAD_NONSTOP_H
#define PM_RECORD_LOOK_AHEAD_NONSTOP_H

#include "os/maps.h"
#include "record/look_ahead/channel.h"
#include "record/look_ahead/stop_policy.h"

struct pm_nonstop {
	const struct pm_ticked_thread *thread; /* set by the caller */
	bool has_moved;
	struct pm_maps maps; /* read when they are first needed */
};

/** Fills @out with what can be known of the state of @tick's thread. */
void pm_nonstop_state(const struct pm_tick *tick, struct pm_thread_state *out);
/** Whether all that has been read of the thread's memory so far is as it was at the tick. */
bool pm_nonstop_is_in_time(struct pm_nonstop *nonstop);
/** Whether the page at @vaddr, which has just been read, is as it was at the tick. */
bool pm_nonstop_trusts_page(struct pm_nonstop *nonstop, uint64_t vaddr);
void pm_nonstop_fini(struct pm_nonstop *nonstop);

#endif
