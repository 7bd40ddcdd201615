/* The handler of the timers' signal. */
#ifndef PM_RECORD_AGENT_TICK_H
#define PM_RECORD_AGENT_TICK_H

/** Call it again after a thread was started: with the first, the C library installs its own. */
void pm_tick_install(void);

#endif
