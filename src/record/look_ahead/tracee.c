#include "record/look_ahead/tracee.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

/* Only tracees, and only this thread's: the command and the sandboxes are ordinary children. */
#define OWN_TRACEE (WEXITED | WSTOPPED | __WCLONE | __WNOTHREAD)
#define OUR_STOP (PTRACE_EVENT_STOP << 8 | SIGTRAP)
#define SYSTEM_CALL_STOP (0x80 | SIGTRAP)

static enum pm_stop classify(struct pm_tracee *tracee, siginfo_t *event)
{
	if (event->si_code != CLD_TRAPPED && event->si_code != CLD_STOPPED) {
		/* Taking the exit of any other thread hands it on to its real parent. */
		tracee->child_has_ended = event->si_pid == tracee->child;
		if (!tracee->child_has_ended)
			waitid(P_PID, (id_t)event->si_pid, event, OWN_TRACEE);
		return PM_STOP_ENDED;
	}
	if (event->si_status == OUR_STOP)
		return PM_STOP_OURS;
	if (event->si_status == SYSTEM_CALL_STOP)
		return PM_STOP_AT_SYSTEM_CALL;
	tracee->signal_number = event->si_status >> 8 ? 0 : event->si_status;
	return PM_STOP_FOR_SIGNAL;
}

enum pm_stop pm_tracee_wait(struct pm_tracee *tracee, bool only_looks)
{
	siginfo_t event = { 0 };
	tracee->signal_number = 0;
	/* A stop is seen but not taken: that way its signal is still delivered if the recorder
	 * dies. */
	int flags = OWN_TRACEE | WNOWAIT | (only_looks ? WNOHANG : 0);
	if (TEMP_FAILURE_RETRY(waitid(P_ALL, 0, &event, flags)) != 0)
		return tracee->stop = PM_STOP_ENDED;
	if (!event.si_pid)
		return tracee->stop = PM_STOP_NOT_YET;
	tracee->tid = event.si_pid;
	return tracee->stop = classify(tracee, &event);
}
