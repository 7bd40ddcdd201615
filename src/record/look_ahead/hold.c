#include "record/look_ahead/hold.h"

#ifdef __x86_64__
#include "os/task.h"
#include "record/look_ahead/syscall_restart.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#define USER_CODE_SEGMENT_64 0x33

bool pm_hold_is_permitted(pid_t tid)
{
	/* Reading memory takes the same permission as tracing, and disturbs nothing. */
	char byte;
	const struct iovec ours = { &byte, 1 };
	const struct iovec nowhere = { NULL, 1 };
	return process_vm_readv(tid, &ours, 1, &nowhere, 1, 0) >= 0 || errno == EFAULT ||
	       errno == ESRCH;
}

bool pm_hold_end(struct pm_tracee *tracee)
{
	/* Detaching fails for a thread that was killed meanwhile, whose end must then be passed on.
	 */
	while (tracee->stop != PM_STOP_ENDED) {
		if (ptrace(PTRACE_DETACH, tracee->tid, NULL, (long)tracee->signal_number) == 0)
			return true;
		pm_tracee_wait(tracee, false);
	}
	return false;
}

static bool copy_state(pid_t tid, const struct user_regs_struct *from, struct pm_thread_state *out)
{
	const uint64_t general[PM_X86_REGISTER_COUNT] = {
		from->rax, from->rcx, from->rdx, from->rbx, from->rsp, from->rbp,
		from->rsi, from->rdi, from->r8,	 from->r9,  from->r10, from->r11,
		from->r12, from->r13, from->r14, from->r15,
	};
	memcpy(out->general, general, sizeof(general));
	out->ip = from->rip;
	out->flags = from->eflags;
	out->fs_base = from->fs_base;
	out->gs_base = from->gs_base;
	struct iovec area = { out->xsave, sizeof(out->xsave) };
	return ptrace(PTRACE_GETREGSET, tid, (long)NT_X86_XSTATE, &area) == 0 ||
	       (errno == ENODEV && ptrace(PTRACE_GETFPREGS, tid, NULL, out->xsave) == 0);
}

static enum pm_hold_outcome inspect(struct pm_tracee *tracee, struct pm_thread_state *out)
{
	struct user_regs_struct registers;
	if (ptrace(PTRACE_GETREGS, tracee->tid, NULL, &registers) != 0)
		return PM_HOLD_MISSED;
	if (registers.cs != USER_CODE_SEGMENT_64)
		return PM_HOLD_NOT_64_BIT;
	if ((int64_t)registers.orig_rax >= 0) {
		pm_syscall_restart(tracee, &registers);
		return PM_HOLD_MISSED;
	}
	return tracee->stop == PM_STOP_OURS && copy_state(tracee->tid, &registers, out) ?
		       PM_HOLD_HELD :
		       PM_HOLD_MISSED;
}

/** Tracing is refused, as if forbidden, for a thread that is ending or that another worker holds.
 */
static bool is_briefly_out_of_reach(pid_t tid)
{
	const struct pm_task_status status = pm_task_status_read(tid);
	if (status.tracer_tid)
		return syscall(SYS_tgkill, getpid(), status.tracer_tid, 0) == 0;
	return !status.has_memory;
}

enum pm_hold_outcome pm_hold_begin(struct pm_tracee *tracee, pid_t tid, struct pm_thread_state *out)
{
	if (ptrace(PTRACE_SEIZE, tid, NULL, (long)PTRACE_O_TRACESYSGOOD) != 0)
		return errno == ESRCH || is_briefly_out_of_reach(tid) ? PM_HOLD_MISSED :
									PM_HOLD_FORBIDDEN;
	ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
	if (pm_tracee_wait(tracee, false) == PM_STOP_ENDED)
		return PM_HOLD_MISSED;
	enum pm_hold_outcome outcome = inspect(tracee, out);
	if (outcome != PM_HOLD_HELD)
		pm_hold_end(tracee);
	return outcome;
}

struct pm_reveille pm_reveille_open(void)
{
	struct sigevent event = { .sigev_signo = SIGCONT,
				  .sigev_notify = SIGEV_THREAD_ID,
				  ._sigev_un._tid = (pid_t)syscall(SYS_gettid) };
	struct pm_reveille reveille = { 0 };
	reveille.exists = timer_create(CLOCK_MONOTONIC, &event, &reveille.timer) == 0;
	return reveille;
}

void pm_reveille_set(const struct pm_reveille *reveille, bool is_on)
{
	const struct itimerspec times = { .it_value.tv_nsec = is_on ? 2 * PM_LONGEST_HOLD_NS : 0 };
	if (reveille->exists)
		timer_settime(reveille->timer, 0, &times, NULL);
}

void pm_reveille_fini(struct pm_reveille *reveille)
{
	if (reveille->exists)
		timer_delete(reveille->timer);
}
#endif
