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

/**
 * Computes the samples of @plan's first event for @threads and all that they start. @child, or 0,
 * is a process that the caller will wait for itself.
 */
struct pm_error *pm_look_ahead_open(const struct pm_plan *plan, const struct pm_id_list *threads,
				    pid_t child, struct pm_outbox *outbox,
				    struct pm_look_ahead **out);
/** Starts or stops the ticks. Those that wait for an exec start by themselves. */
void pm_look_ahead_enable(struct pm_look_ahead *look_ahead, bool is_enabled);
/** No thread of the target is stopped after this. False if a stuck worker still has the outbox. */
bool pm_look_ahead_close(struct pm_look_ahead *look_ahead);

#endif
