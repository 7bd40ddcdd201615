#include "record/look_ahead/syscall_restart.h"

#ifdef __x86_64__
#include "os/task.h"

#include <errno.h>
#include <limits.h>
#include <linux/major.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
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

/** The buffers of a call that moves bytes, and a call that takes one of them at a time. */
struct transfer {
	struct user_regs_struct call; /* all but the buffer, which goes in rsi and rdx */
	size_t count;
	struct iovec buffers[IOV_MAX];
};

static bool read_memory(pid_t tid, uint64_t vaddr, void *bytes, size_t size)
{
	const struct iovec ours = { bytes, size };
	const struct iovec theirs = { (void *)(uintptr_t)vaddr, size };
	return process_vm_readv(tid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

static bool read_buffers(pid_t tid, uint64_t vaddr, size_t count, struct transfer *transfer)
{
	transfer->count = count;
	return count <= IOV_MAX &&
	       read_memory(tid, vaddr, transfer->buffers, count * sizeof(*transfer->buffers));
}

static bool has_plain_flags(uint64_t send_flags)
{
	return !((uint32_t)send_flags & ~(uint32_t)(MSG_NOSIGNAL | MSG_MORE));
}

/** All zeros when there is none. */
static struct stat first_argument_file(pid_t tid, const struct user_regs_struct *registers)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", tid, (int)registers->rdi);
	struct stat file;
	return stat(path, &file) == 0 ? file : (struct stat){ 0 };
}

/** A seccomp filter might kill the thread for a call that it did not choose. */
static bool may_make_any_call(pid_t tid)
{
	return pm_task_status_read(tid).is_unfiltered;
}

/** False unless the call, left alone, would have gone on until all of its buffers were done. */
static bool describe_transfer(pid_t tid, const struct user_regs_struct *registers,
			      struct transfer *out)
{
	const struct stat file = first_argument_file(tid, registers);
	if (!S_ISFIFO(file.st_mode) && !S_ISSOCK(file.st_mode) && !S_ISCHR(file.st_mode))
		return false;
	out->call = *registers;
	out->count = 1;
	out->buffers[0] = (struct iovec){ (void *)(uintptr_t)registers->rsi, registers->rdx };
	struct msghdr message;
	switch (registers->orig_rax) {
	case SYS_write:
		return true;
	case SYS_writev:
		out->call.orig_rax = SYS_write;
		return may_make_any_call(tid) &&
		       read_buffers(tid, registers->rsi, registers->rdx, out);
	case SYS_sendto:
		return has_plain_flags(registers->r10);
	case SYS_sendmsg: /* its address and control data have gone with the first bytes */
		out->call.orig_rax = SYS_sendto;
		out->call.r10 = registers->rdx;
		out->call.r8 = out->call.r9 = 0;
		return has_plain_flags(registers->rdx) && may_make_any_call(tid) &&
		       read_memory(tid, registers->rsi, &message, sizeof(message)) &&
		       read_buffers(tid, (uintptr_t)message.msg_iov, message.msg_iovlen, out);
	case SYS_read: /* /dev/zero and /dev/urandom */
		return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEM_MAJOR &&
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

/** Has the thread make @call by the instruction that it has just come back from. 0 on failure. */
static uint64_t make_call(struct pm_tracee *tracee, struct user_regs_struct call)
{
	call.rip -= SYSCALL_INSTRUCTION_BYTES;
	call.rax = call.orig_rax;
	call.orig_rax = UINT64_MAX;
	bool has_entered = ptrace(PTRACE_SETREGS, tracee->tid, NULL, &call) == 0 &&
			   run_to_next_stop(tracee) == PM_STOP_AT_SYSTEM_CALL;
	bool has_returned = has_entered && run_to_next_stop(tracee) == PM_STOP_AT_SYSTEM_CALL &&
			    ptrace(PTRACE_GETREGS, tracee->tid, NULL, &call) == 0;
	return has_returned && (int64_t)call.rax > 0 ? call.rax : 0;
}

/** Makes calls for the rest of the buffers, then returns from the first call with the sum. */
static void finish_transfer(struct pm_tracee *tracee, const struct user_regs_struct *registers)
{
	struct transfer transfer;
	if (!describe_transfer(tracee->tid, registers, &transfer))
		return;
	struct user_regs_struct result = *registers;
	bool has_called = false;
	/* @passed counts the bytes of the buffers before this one. */
	for (size_t i = 0, passed = 0; i < transfer.count && passed <= result.rax;
	     passed += transfer.buffers[i++].iov_len) {
		size_t done = result.rax - passed;
		if (done >= transfer.buffers[i].iov_len)
			continue;
		transfer.call.rsi = (uintptr_t)transfer.buffers[i].iov_base + done;
		transfer.call.rdx = transfer.buffers[i].iov_len - done;
		result.rax += make_call(tracee, transfer.call);
		has_called = true;
	}
	if (has_called && tracee->stop != PM_STOP_ENDED)
		ptrace(PTRACE_SETREGS, tracee->tid, NULL, &result);
}

/** Its offset has moved on by itself, so only the count changes. Into a pipe it is often short. */
static void finish_sendfile(struct pm_tracee *tracee, const struct user_regs_struct *registers)
{
	if (!S_ISSOCK(first_argument_file(tracee->tid, registers).st_mode))
		return;
	struct user_regs_struct rest = *registers;
	struct user_regs_struct result = *registers;
	rest.r10 -= registers->rax;
	result.rax += make_call(tracee, rest);
	if (tracee->stop != PM_STOP_ENDED)
		ptrace(PTRACE_SETREGS, tracee->tid, NULL, &result);
}

void pm_syscall_restart(struct pm_tracee *tracee, const struct user_regs_struct *registers)
{
	int64_t result = (int64_t)registers->rax;
	/* If a signal handler runs on the way back, the call still fails with EINTR, as it would
	 * alone. */
	if (result == -EINTR && is_failed_by_a_stop(registers->orig_rax))
		ptrace(PTRACE_POKEUSER, tracee->tid, offsetof(struct user, regs.rax),
		       (long)-ERESTARTNOHAND);
	else if (tracee->stop != PM_STOP_OURS || result <= 0)
		return;
	else if (registers->orig_rax == SYS_sendfile && registers->rax < registers->r10)
		finish_sendfile(tracee, registers);
	else
		finish_transfer(tracee, registers);
}
#endif
