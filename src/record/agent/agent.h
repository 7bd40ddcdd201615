/* The agent's life in a process: its start, forks, new threads, and its end. */
#ifndef PM_RECORD_AGENT_AGENT_H
#define PM_RECORD_AGENT_AGENT_H

#include "record/agent/protocol.h"
#include "record/agent/sleeper.h"

/** False before it has started, once it has halted, and where it was loaded without a purpose. */
bool pm_agent_is_active(void);
/** Active, and not in the child of a vfork, or of a fork that the C library did not make. */
bool pm_agent_is_here(void);
/** Stops for good and frees its memory. Once it has returned, the agent makes no system call. */
void pm_agent_halt(enum pm_agent_problem problem);
/** The same, and waits until no other thread is in our code, where a filter for all could kill it.
 */
void pm_agent_halt_for_filter(void);
/** Once a service has halted: the programs that inherit its environment start no sleeper. */
void pm_agent_keep_out_of_children(void);

/** Calls @create for a thread that gets timers. */
int pm_agent_create_thread(pm_thread_creator *create, pthread_t *out,
			   const pthread_attr_t *attributes, void *(*function)(void *),
			   void *argument);
/** When the calling thread ends. @thread is its struct pm_thread, or NULL. */
void pm_agent_leave_thread(void *thread);
/** After the C library has started a thread: with the first, it installs a handler over ours. */
void pm_agent_reclaim_signal(void);
/** Before the program's own sigaction(). If true, pm_faults_let_on() must follow. */
bool pm_agent_hold_off_for(int signal_number);

/** Ends a service's sleeper if the program believes that it has one thread. */
bool pm_agent_pause_sleeper(void);
/** Starts one in a service that has none. It inherits the calling thread's rights. */
void pm_agent_resume_sleeper(void);

#endif
