/* The agent's life in a process: its start, forks, new threads, and its end. */
#ifndef PM_RECORD_AGENT_AGENT_H
#define PM_RECORD_AGENT_AGENT_H

#include "record/agent/sleeper.h"

#include <stdbool.h>

/** False before it has started, once it has halted, and where it was loaded without a purpose. */
bool pm_agent_is_active(void);
/** False in the child of a vfork, or of a fork that the C library did not make. */
bool pm_agent_is_own_process(void);
/** pthread_create(), for a thread that gets timers. */
pm_thread_creator pm_agent_create_thread;
/** Stops for good, and makes no system call once it has returned. */
void pm_agent_halt(void);

#endif
