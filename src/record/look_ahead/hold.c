#include "record/look_ahead/hold.h"

#ifdef __x86_64__
#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define USER_CODE_SEGMENT_64 0x33
/* The kernel's own code for "run the call again, unless a signal handler runs first". */
#define ERESTARTNOHAND 514
/* Only tracees, and only this thread's: the command and the sandboxes are ordinary children. */
#define OWN_TRACEE (WEXITED | WSTOPPED | __WCLONE | __WNOTHREAD)

/**
 * False when the thread has ended instead. A stop is looked at but not taken: that way the kernel
 * still delivers its signal if the recorder dies. The id changes when a thread calls exec.
 */
static bool await_stop(struct pm_hold *hold)
{
	siginfo_t event = { 0 };
	if (TEMP_FAILURE_RETRY(waitid(P_ALL, 0, &event, OWN_TRACEE | WNOWAIT)) != 0)
		return false;
	hold->tid = event.si_pid;
	if (event.si_code == CLD_TRAPPED || event.si_code == CLD_STOPPED) {
		hold->signal_number = event.si_status >> 8 ? 0 : event.si_status;
		return true;
	}
	/* Taking the exit of any other thread hands it on to its real parent. */
	hold->child_has_ended = event.si_pid == hold->child;
	if (!hold->child_has_ended)
		waitid(P_PID, (id_t)event.si_pid, &event, OWN_TRACEE);
	return false;
}

bool pm_hold_end(struct pm_hold *hold)
{
	while (ptrace(PTRACE_DETACH, hold->tid, NULL, (long)hold->signal_number) != 0) {
		if (errno != ESRCH || !await_stop(hold))
			return false;
	}
	return true;
}

/** Calls that a mere stop ends with EINTR, having done nothing yet. The kernel restarts the others. */
static bool is_broken_by_a_stop(uint64_t system_call)
{
	static const uint16_t calls[] = {
		SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_rt_sigtimedwait, SYS_semop,
		SYS_semtimedop, SYS_io_getevents, SYS_io_uring_enter, SYS_accept, SYS_accept4,
		SYS_connect, SYS_read, SYS_readv, SYS_preadv2, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg,
		SYS_write, SYS_writev, SYS_pwritev2, SYS_sendto, SYS_sendmsg, SYS_sendmmsg, SYS_sendfile,
		SYS_splice, SYS_getrandom, SYS_fallocate,
	};
	for (size_t i = 0; i < PM_COUNTOF(calls); i++) {
		if (calls[i] == system_call)
			return true;
	}
	return false;
}

/** If a signal handler runs on the way back, the call still fails with EINTR, as it would alone. */
static void restart_broken_call(pid_t tid, const struct user_regs_struct *registers)
{
	if ((int64_t)registers->rax == -EINTR && is_broken_by_a_stop(registers->orig_rax))
		ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), (long)-ERESTARTNOHAND);
}

static bool copy_state(pid_t tid, const struct user_regs_struct *from, struct pm_thread_state *out)
{
	const uint64_t general[PM_X86_REGISTER_COUNT] = {
		from->rax, from->rcx, from->rdx, from->rbx, from->rsp, from->rbp, from->rsi, from->rdi,
		from->r8, from->r9, from->r10, from->r11, from->r12, from->r13, from->r14, from->r15,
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

static enum pm_hold_outcome inspect(const struct pm_hold *hold, struct pm_thread_state *out)
{
	struct user_regs_struct registers;
	if (ptrace(PTRACE_GETREGS, hold->tid, NULL, &registers) != 0)
		return PM_HOLD_MISSED;
	if (registers.cs != USER_CODE_SEGMENT_64)
		return PM_HOLD_NOT_64_BIT;
	if ((int64_t)registers.orig_rax >= 0) {
		restart_broken_call(hold->tid, &registers);
		return PM_HOLD_MISSED;
	}
	return !hold->signal_number && copy_state(hold->tid, &registers, out) ? PM_HOLD_HELD : PM_HOLD_MISSED;
}

enum pm_hold_outcome pm_hold_begin(struct pm_hold *hold, pid_t tid, struct pm_thread_state *out)
{
	if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0)
		return errno == ESRCH ? PM_HOLD_MISSED : PM_HOLD_FORBIDDEN;
	ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
	if (!await_stop(hold))
		return PM_HOLD_MISSED;
	enum pm_hold_outcome outcome = inspect(hold, out);
	if (outcome != PM_HOLD_HELD)
		pm_hold_end(hold);
	return outcome;
}
#endif
