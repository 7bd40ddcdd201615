/*
 * A burst cannot follow its thread through a system call. The rest of its window is then a *debt*.
 * A breakpoint behind the call gives a tick when the real thread gets there, and the debt is run
 * from that state. It is a perf event, so it sends no signal and nothing stays attached.
 */
#ifndef PM_RECORD_LOOK_AHEAD_DEBTS_H
#define PM_RECORD_LOOK_AHEAD_DEBTS_H

#include "record/engine/burst.h"
#include "record/look_ahead/ticks.h"

#define PM_MAX_BREAKPOINT_DEBTS 32

struct pm_debt {
	pid_t tid; /* 0 for none */
	uint64_t vaddr;
	uint64_t slots;
	unsigned stops; /* that its window has had or tried so far */
};

/** Those of one CPU: at most one for each thread. Any thread may use them. */
struct pm_breakpoint_debts {
	/* Set by the caller. */
	const struct pm_ring *ring;
	pthread_mutex_t lock;

	struct pm_debt debts[PM_MAX_BREAKPOINT_DEBTS];
	int fds[PM_MAX_BREAKPOINT_DEBTS];
	size_t next_evicted;
};

/** While @tid is held. @repaid is the debt for which its burst ran, or NULL. */
void pm_breakpoint_debts_add(struct pm_breakpoint_debts *debts, pid_t tid,
			     const struct pm_burst_summary *end, const struct pm_debt *repaid);
/** Takes out the debt that @tick is for. False if it has been dropped. */
bool pm_breakpoint_debts_take(struct pm_breakpoint_debts *debts, const struct pm_tick *tick,
			      struct pm_debt *out);
/** For one whose thread had run on: waits for the next time that it passes there. */
void pm_breakpoint_debts_retry(struct pm_breakpoint_debts *debts, const struct pm_debt *debt);
void pm_breakpoint_debts_fini(struct pm_breakpoint_debts *debts);

#endif
