/*
 * Look-ahead from outside, for a process without an agent. At each *tick*, a sample of the event
 * that paces this, the thread is stopped, and a copy of its state is run forward for a burst: see
 * engine/burst.h. The thread then goes on untouched.
 */
#ifndef PM_RECORD_LOOK_AHEAD_LOOK_AHEAD_H
#define PM_RECORD_LOOK_AHEAD_LOOK_AHEAD_H

#include "record/bursts/outbox.h"
#include "record/events/plan.h"

struct pm_look_ahead;

/** Tries what look-ahead needs of the kernel: to trace @tid, and to confine a process. */
struct pm_error *pm_look_ahead_try(pid_t tid);

struct pm_look_ahead_options {
	const struct pm_plan *plan;
	struct pm_outbox *outbox;
	pid_t child;	     /* a process that the caller will wait for itself, or 0 */
	bool waits_for_exec; /* if the plan does */
	bool expects_short_processes;
	bool works_beside_agents; /* then it serves only programs that get none, and the adopted */
};

/** Computes the samples of the plan's first event for @threads and all that they start. */
struct pm_error *pm_look_ahead_open(const struct pm_look_ahead_options *options,
				    const struct pm_id_list *threads, struct pm_look_ahead **out);
/** Whether this user may sample @tid so. */
bool pm_look_ahead_reaches(pid_t tid);
/** Serves @tid, which its agent does not, until it calls exec. */
struct pm_error *pm_look_ahead_adopt(struct pm_look_ahead *look_ahead, pid_t tid);
/** Counts the ticks that no burst has made up for so far as missed. */
void pm_look_ahead_settle(struct pm_look_ahead *look_ahead);
/** Starts or stops the ticks. Those that wait for an exec start by themselves. */
void pm_look_ahead_enable(struct pm_look_ahead *look_ahead, bool is_enabled);
/** No thread of the target is stopped after this. False if a stuck worker still has the outbox. */
bool pm_look_ahead_close(struct pm_look_ahead *look_ahead);

#endif
