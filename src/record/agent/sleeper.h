/*
 * In a service, the agent has a thread that waits for a recorder's signal, and no timer runs until
 * then. The kernel lets only the service's own user and root send that signal.
 */
#ifndef PM_RECORD_AGENT_SLEEPER_H
#define PM_RECORD_AGENT_SLEEPER_H

#include <pthread.h>
#include <stdbool.h>

typedef int pm_thread_creator(pthread_t *thread, const pthread_attr_t *attributes,
			      void *(*start)(void *), void *argument);

/** Unless there is one. @create is the C library's pthread_create(). */
void pm_sleeper_start(pm_thread_creator *create);
/** Ends the thread and waits until it is gone. False if there is none. */
bool pm_sleeper_stop(void);
/** In the child of a fork. */
void pm_sleeper_forget(void);

#endif
