/* The handler of the timers' signal. */
#ifndef PM_RECORD_AGENT_TICK_H
#define PM_RECORD_AGENT_TICK_H

#include "record/agent/system.h"

/** True if another handler was in its place. That one still gets the signals that are no ticks. */
bool pm_tick_install(void);
/** As pm_signal_action_swap(), for that other handler. */
void pm_tick_swap_displaced(const struct pm_signal_action *action,
			    struct pm_signal_action *out_old);
/** Does now what first ticks would, for a program that is about to shut out the recorder and /proc.
 */
void pm_tick_connect_early(void);

/** Whether this is one of the signals that a tick leaves unblocked while they are ignored. */
bool pm_tick_may_leave_unblocked(int signal_number);
/** Makes ticks block it, before it gets a handler. The caller holds bursts off. */
void pm_tick_block(int signal_number);

#endif
