#include "record/agent/system.h"

#include <sys/mman.h>

#define KERNEL_SA_RESTORER 0x04000000

void pm_return_from_signal(void);

/* Debuggers and unwinders know a signal frame by the very bytes of these two instructions. */
__asm__(".pushsection .text\n"
	"	nop\n"
	".hidden pm_return_from_signal\n"
	"pm_return_from_signal:\n"
	"	movq $15, %rax\n"
	"	syscall\n"
	".globl pm_call_on_stack\n"
	".hidden pm_call_on_stack\n"
	".type pm_call_on_stack, @function\n"
	"pm_call_on_stack:\n"
	"	.cfi_startproc\n"
	"	push %rbp\n"
	"	.cfi_def_cfa_offset 16\n"
	"	.cfi_offset %rbp, -16\n"
	"	mov %rsp, %rbp\n"
	"	.cfi_def_cfa_register %rbp\n"
	"	mov %rdx, %rsp\n"
	"	call *%rsi\n"
	"	leave\n"
	"	.cfi_def_cfa %rsp, 8\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".popsection\n");

struct pm_signal_action pm_signal_action_of(pm_signal_handler *handler)
{
	return (struct pm_signal_action){ handler,
					  SA_SIGINFO | SA_ONSTACK | SA_RESTART | KERNEL_SA_RESTORER,
					  pm_return_from_signal, UINT64_MAX };
}

void pm_signal_action_swap(int signal_number, const struct pm_signal_action *action,
			   struct pm_signal_action *out_old)
{
	PM_SYSCALL(rt_sigaction, signal_number, action, out_old, sizeof(action->mask));
}

uint64_t pm_signal_mask(int how, uint64_t mask)
{
	uint64_t old = 0;
	PM_SYSCALL(rt_sigprocmask, how, &mask, &old, sizeof(mask));
	return old;
}

void *pm_map_memory(size_t size, int fd)
{
	int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
	long address = PM_SYSCALL(mmap, NULL, size, PROT_READ | PROT_WRITE, flags, fd);
	return address < 0 ? NULL : (void *)address;
}

uint64_t pm_now_ns(clockid_t clock)
{
	struct timespec now = { 0 };
	PM_SYSCALL(clock_gettime, clock, &now);
	return (uint64_t)now.tv_sec * PM_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

void pm_pause(void)
{
	/* Not a yield, which would starve a holder of lower priority. Timer slack doubles it. */
	const struct timespec moment = { .tv_nsec = PM_NS_PER_SECOND / PM_PAUSES_PER_SECOND / 2 };
	PM_SYSCALL(nanosleep, &moment);
}

bool pm_lock(atomic_bool *lock)
{
	/* Most are held for a few system calls. */
	for (int spins = 0; spins < 200 && atomic_load_explicit(lock, memory_order_relaxed);
	     spins++)
		__builtin_ia32_pause();
	for (int pauses = 0; pauses < PM_PAUSES_PER_SECOND; pauses++) {
		if (pm_try_lock(lock))
			return true;
		pm_pause();
	}
	return false;
}
