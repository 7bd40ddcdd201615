/*
 * Branch stacks without branch hardware: see docs/software-branches.md. A *tick* is a sample of the
 * event that paces this, usually the timer. At each tick the thread is stopped, and a copy of its
 * state is run forward for some hundred branches: a *burst*. The thread then goes on untouched.
 */
#ifndef PM_RECORD_LOOK_AHEAD_LOOK_AHEAD_H
#define PM_RECORD_LOOK_AHEAD_LOOK_AHEAD_H

#include "record/events/plan.h"

struct pm_look_ahead;

/** Tries what look-ahead needs of the kernel: to trace @tid, and to confine a process. */
struct pm_error *pm_look_ahead_try(pid_t tid);

/**
 * Computes the samples of @plan's first event for @threads and all that they start. @child, or 0,
 * is a process that the caller will wait for itself.
 */
struct pm_error *pm_look_ahead_open(const struct pm_plan *plan, const struct pm_id_list *threads,
				    pid_t child, struct pm_look_ahead **out);
/** Starts or stops the ticks. Those that wait for an exec start by themselves. */
void pm_look_ahead_enable(struct pm_look_ahead *look_ahead, bool is_enabled);
/** Appends the sample records that are ready. Each later one has a later time. */
void pm_look_ahead_take(struct pm_look_ahead *look_ahead, struct pm_buffer *out);
/** Says how the bursts since the last call went. Fails when something kept all of them from
 * running. */
struct pm_error *pm_look_ahead_report(struct pm_look_ahead *look_ahead, struct pm_notes *notes);
/** No thread of the target is stopped after this. */
void pm_look_ahead_close(struct pm_look_ahead *look_ahead);

#endif
