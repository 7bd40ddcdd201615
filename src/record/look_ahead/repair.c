#include "record/look_ahead/repair.h"

#ifdef __x86_64__
#include <errno.h>
#include <linux/major.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/user.h>
#include <unistd.h>

/* The kernel's own code for "run the call again, unless a signal handler runs first". */
#define ERESTARTNOHAND 514
#define SYSCALL_INSTRUCTION_BYTES 2
/* The rest of a transfer gets about a second. */
#define LOOKS 2000
#define LOOK_EVERY_US 500

/** Calls that a mere stop ends with EINTR, having done nothing yet. The kernel restarts the others.
 */
static bool is_failed_by_a_stop(uint64_t system_call)
{
	static const uint16_t calls[] = {
		SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_rt_sigtimedwait,
		SYS_semop,	SYS_semtimedop,	 SYS_io_getevents, SYS_io_uring_enter,
		SYS_accept,	SYS_accept4,	 SYS_connect,	   SYS_read,
		SYS_readv,	SYS_preadv2,	 SYS_recvfrom,	   SYS_recvmsg,
		SYS_recvmmsg,	SYS_write,	 SYS_writev,	   SYS_pwritev2,
		SYS_sendto,	SYS_sendmsg,	 SYS_sendmmsg,	   SYS_sendfile,
		SYS_splice,	SYS_getrandom,	 SYS_fallocate,
	};
	for (size_t i = 0; i < PM_COUNTOF(calls); i++) {
		if (calls[i] == system_call)
			return true;
	}
	return false;
}

/** Whether the call, left alone, would have gone on until its whole buffer was done. */
static bool does_all_or_blocks(pid_t tid, const struct user_regs_struct *registers)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", tid, (int)registers->rdi);
	struct stat file;
	switch (registers->orig_rax) {
	case SYS_write:
		return stat(path, &file) == 0 &&
		       (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) || S_ISCHR(file.st_mode));
	case SYS_sendto:
		return !(registers->r10 & ~(uint64_t)(MSG_NOSIGNAL | MSG_MORE));
	case SYS_read: /* /dev/zero and /dev/urandom */
		return stat(path, &file) == 0 && S_ISCHR(file.st_mode) &&
		       major(file.st_rdev) == MEM_MAJOR &&
		       minor(file.st_rdev) != 11; /* /dev/kmsg gives a line at a time */
	default:
		return false;
	}
}

/** Runs to the next stop, and forces one if that takes too long. */
static enum pm_stop run_to_next_stop(struct pm_tracee *tracee)
{
	ptrace(PTRACE_SYSCALL, tracee->tid, NULL, NULL);
	for (int look = 0; look < LOOKS; look++) {
		if (pm_tracee_wait(tracee, true) != PM_STOP_NOT_YET)
			return tracee->stop;
		usleep(LOOK_EVERY_US);
	}
	ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
	return pm_tracee_wait(tracee, false);
}

/** Makes the same call for the rest of the buffer, then returns from the first with the sum. */
static void finish_transfer(struct pm_tracee *tracee, const struct user_regs_struct *registers)
{
	struct user_regs_struct rest = *registers;
	rest.rip -= SYSCALL_INSTRUCTION_BYTES;
	rest.rax = registers->orig_rax;
	rest.orig_rax = UINT64_MAX;
	rest.rsi += registers->rax;
	rest.rdx -= registers->rax;
	struct user_regs_struct result = *registers;
	bool has_entered = ptrace(PTRACE_SETREGS, tracee->tid, NULL, &rest) == 0 &&
			   run_to_next_stop(tracee) == PM_STOP_AT_SYSTEM_CALL;
	if (has_entered && run_to_next_stop(tracee) == PM_STOP_AT_SYSTEM_CALL &&
	    ptrace(PTRACE_GETREGS, tracee->tid, NULL, &rest) == 0 && (int64_t)rest.rax > 0)
		result.rax += rest.rax;
	if (tracee->stop != PM_STOP_ENDED)
		ptrace(PTRACE_SETREGS, tracee->tid, NULL, &result);
}

void pm_repair_system_call(struct pm_tracee *tracee, const struct user_regs_struct *registers)
{
	int64_t result = (int64_t)registers->rax;
	/* If a signal handler runs on the way back, the call still fails with EINTR, as it would
	 * alone. */
	if (result == -EINTR && is_failed_by_a_stop(registers->orig_rax))
		ptrace(PTRACE_POKEUSER, tracee->tid, offsetof(struct user, regs.rax),
		       (long)-ERESTARTNOHAND);
	else if (tracee->stop == PM_STOP_OURS && result > 0 && registers->rax < registers->rdx &&
		 does_all_or_blocks(tracee->tid, registers))
		finish_transfer(tracee, registers);
}
#endif
