/* The functions that the program would have called, were the agent not in front of them. */
#ifndef PM_RECORD_AGENT_ORIGINALS_H
#define PM_RECORD_AGENT_ORIGINALS_H

enum pm_original {
	/* These are found at the start, since a signal handler may call them, but not dlsym(). */
	PM_ORIGINAL_sigaction,
	PM_ORIGINAL_signal,
	PM_ORIGINAL___sysv_signal,
	PM_ORIGINAL_fork,
	PM_ORIGINAL_ptrace,

	PM_ORIGINAL_daemon,
	PM_ORIGINAL_pthread_create,
	PM_ORIGINAL_thrd_create,
	PM_ORIGINAL_timer_create,
	PM_ORIGINAL_COUNT,
};

void *pm_original_find(enum pm_original which);

#define PM_ORIGINAL(name) ((__typeof__(&name))pm_original_find(PM_ORIGINAL_##name))

#endif
