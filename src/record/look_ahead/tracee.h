/* Waiting for the one thread that the calling thread traces. */
#ifndef PM_RECORD_LOOK_AHEAD_TRACEE_H
#define PM_RECORD_LOOK_AHEAD_TRACEE_H

#include "base/macros.h"

#include <sys/types.h>

enum pm_stop {
	PM_STOP_NOT_YET,
	PM_STOP_ENDED,
	PM_STOP_OURS, /* by PTRACE_INTERRUPT */
	PM_STOP_AT_SYSTEM_CALL,
	PM_STOP_FOR_SIGNAL, /* or for job control */
};

struct pm_tracee {
	pid_t child; /* set by the caller: a process whose exit status must be left alone */
	bool child_has_ended; /* it is still this thread's tracee then, so trace no other */
	pid_t tid;	      /* changes when the thread calls exec */
	enum pm_stop stop;
	int signal_number; /* that it was about to take when it stopped, else 0 */
};

/** Returns the new `stop`, which is PM_STOP_NOT_YET only with @only_looks. */
enum pm_stop pm_tracee_wait(struct pm_tracee *tracee, bool only_looks);

#endif
