#include "record/look_ahead/siblings.h"

#ifdef __x86_64__
#include "base/text.h"
#include "os/kernel.h"
#include "os/task.h"

#include <signal.h>
#include <sys/syscall.h>

#define BIT(signal_number) (UINT64_C(1) << ((signal_number) - 1))
/* Those that a program lives through when another sends them. */
#define SENT_SIGNALS                                                                             \
	(BIT(SIGHUP) | BIT(SIGINT) | BIT(SIGUSR1) | BIT(SIGUSR2) | BIT(SIGALRM) | BIT(SIGTERM) | \
	 BIT(SIGCHLD) | BIT(SIGURG) | BIT(SIGWINCH) | BIT(SIGIO))
/* Go catches every signal and sends its threads some itself, so all its calls expect EINTR. */
#define CAUGHT_BY_GO (BIT(SIGURG) | BIT(SIGPROF) | BIT(SIGSTKFLT) | BIT(SIGVTALRM) | BIT(SIGPWR))

bool pm_thread_may_have_children(pid_t pid, pid_t tid)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	return !pm_kernel_read(&text, "/proc/%d/task/%d/children", pid, tid) ||
	       *pm_buffer_string(&text);
}

static bool is_in_fragile_call(pid_t pid, pid_t tid)
{
	static const uint16_t calls[] = { SYS_epoll_wait,      SYS_epoll_pwait,	  SYS_epoll_pwait2,
					  SYS_rt_sigtimedwait, SYS_semop,	  SYS_semtimedop,
					  SYS_io_getevents,    SYS_io_uring_enter };
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_kernel_read(&text, "/proc/%d/task/%d/syscall", pid, tid);
	const char *digits = pm_buffer_string(&text);
	uint64_t number = UINT64_MAX;
	pm_text_scan_u64(&digits, 10, &number);
	for (size_t i = 0; i < PM_COUNTOF(calls); i++) {
		if (calls[i] == number)
			return true;
	}
	return false;
}

bool pm_sibling_is_exposed(pid_t pid, pid_t tid)
{
	PM_SCOPED(pm_id_list) threads = { 0 };
	pm_error_free(pm_kernel_threads(pid, &threads));
	PM_VECTOR_EACH(sibling, &threads.ids) {
		if (*sibling == tid || !is_in_fragile_call(pid, *sibling))
			continue;
		const struct pm_task_status own = pm_task_status_read(tid);
		if ((own.caught_signals & CAUGHT_BY_GO) == CAUGHT_BY_GO)
			return false;
		if (SENT_SIGNALS & ~own.blocked_signals &
		    ~pm_task_status_read(*sibling).blocked_signals)
			return true;
	}
	return false;
}
#endif
