/* The threads of look-ahead, which a target can make wait for as long as it likes. */
#ifndef PM_RECORD_LOOK_AHEAD_THREADS_H
#define PM_RECORD_LOOK_AHEAD_THREADS_H

#include "base/macros.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>

#define PM_STUCK_SECONDS 3

/** It blocks all signals, which are for the caller's threads. Returns 0 or an error number. */
static inline int pm_start_quiet_thread(pthread_t *out, void *(*run)(void *), void *argument)
{
	sigset_t all;
	sigset_t callers;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &callers);
	int number = pthread_create(out, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &callers, NULL);
	return number;
}

/** False if it does not end soon. It is then left to itself. */
static inline bool pm_join_unless_stuck(pthread_t thread)
{
	const struct timespec deadline = { .tv_sec = time(NULL) + PM_STUCK_SECONDS };
	if (pthread_timedjoin_np(thread, NULL, &deadline) == 0)
		return true;
	pthread_detach(thread);
	return false;
}

#endif
