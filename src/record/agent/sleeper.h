/*
 * In a service, the agent has a thread that waits for a recorder's signal, and no timer runs until
 * then. The kernel lets only the service's own user and root send that signal.
 */
#ifndef PM_RECORD_AGENT_SLEEPER_H
#define PM_RECORD_AGENT_SLEEPER_H

#include <pthread.h>

typedef int pm_thread_creator(pthread_t *thread, const pthread_attr_t *attributes,
			      void *(*start)(void *), void *argument);

/** @create is the C library's pthread_create(). */
void pm_sleeper_start(pm_thread_creator *create);
/** Ends the thread, if there is one, and waits until it makes no more calls of ours. */
void pm_sleeper_stop(void);

#endif
