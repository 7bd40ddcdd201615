/* The functions of the C library that the agent stands in front of. It exports nothing else. */
#include "record/agent/agent.h"
#include "record/agent/faults.h"
#include "record/agent/protocol.h"
#include "record/agent/system.h"
#include "record/agent/threads.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define MAX_ERROR_NUMBER 4095

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' are reserved */

static long with_errno(long result)
{
	if ((unsigned long)result < -(unsigned long)MAX_ERROR_NUMBER)
		return result;
	errno = (int)-result;
	return -1;
}

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			    void *(*start)(void *), void *argument)
{
	return pm_agent_create_thread(thread, attributes, start, argument);
}

EXPORTED int sigaltstack(const stack_t *stack, stack_t *out_old)
{
	return (int)with_errno(pm_thread_set_signal_stack(stack, out_old));
}

static bool hold_off_for(int signal_number)
{
	bool is_needed = pm_is_fault_signal(signal_number) && pm_agent_is_active() &&
			 pm_agent_is_own_process();
	if (is_needed)
		pm_faults_hold_off();
	return is_needed;
}

static _Atomic(__typeof__(&sigaction)) library_sigaction;
static _Atomic(__typeof__(&signal)) library_signal;

/** Ahead of time too, since a signal handler may make the first call, and may not call dlsym(). */
__attribute__((constructor)) static void find_library_functions(void)
{
	if (library_signal)
		return;
	library_sigaction = (__typeof__(&sigaction))dlsym(RTLD_NEXT, "sigaction");
	library_signal = (__typeof__(&signal))dlsym(RTLD_NEXT, "signal");
}

EXPORTED int sigaction(int signal_number, const struct sigaction *action, struct sigaction *out_old)
{
	find_library_functions();
	/* The program's own signal stack may have no room for a tick on top of its handler. */
	struct sigaction guarded;
	if (action && (action->sa_flags & SA_ONSTACK) && pm_agent_is_active()) {
		guarded = *action;
		guarded.sa_mask.__val[0] |= PM_SIGNAL_BIT(PM_AGENT_TICK_SIGNAL);
		action = &guarded;
	}
	bool is_held_off = hold_off_for(signal_number);
	int result = library_sigaction(signal_number, action, out_old);
	if (is_held_off)
		pm_faults_let_on();
	if (result == 0 && out_old)
		out_old->sa_mask.__val[0] &= ~PM_SIGNAL_BIT(PM_AGENT_TICK_SIGNAL);
	return result;
}

EXPORTED sighandler_t signal(int signal_number, sighandler_t handler)
{
	find_library_functions();
	bool is_held_off = hold_off_for(signal_number);
	sighandler_t old = library_signal(signal_number, handler);
	if (is_held_off)
		pm_faults_let_on();
	return old;
}

/** A program that restricts itself may die of any call of ours. Probes that must fail are let by.
 */
static bool restricts(long number, const long *arguments)
{
	if (number == SYS_seccomp && (int)arguments[0] == SECCOMP_SET_MODE_STRICT)
		return !(int)arguments[1];
	if (number == SYS_seccomp)
		return (int)arguments[0] == SECCOMP_SET_MODE_FILTER && arguments[2];
	if (number != SYS_prctl)
		return false;
	if ((int)arguments[0] == PR_SET_SECCOMP)
		return (int)arguments[1] == SECCOMP_MODE_STRICT || arguments[2];
	return (int)arguments[0] == PR_SET_TSC && (int)arguments[1] == PR_TSC_SIGSEGV;
}

static long call_kernel(long number, const long *a)
{
	if (restricts(number, a))
		pm_agent_halt();
	return with_errno(pm_syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]));
}

EXPORTED long syscall(long number, ...)
{
	long arguments[6];
	va_list list;
	va_start(list, number);
	for (size_t i = 0; i < PM_COUNTOF(arguments); i++)
		arguments[i] = va_arg(list, long);
	va_end(list);
	return call_kernel(number, arguments);
}

EXPORTED int prctl(int option, ...)
{
	long arguments[6] = { option };
	va_list list;
	va_start(list, option);
	for (size_t i = 1; i < PM_COUNTOF(arguments) - 1; i++)
		arguments[i] = va_arg(list, long);
	va_end(list);
	return (int)call_kernel(SYS_prctl, arguments);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/** GCC's AddressSanitizer would end a program in which any library is loaded before its own. */
const char *__asan_default_options(void);	  /* NOLINT(*-reserved-identifier,cert-dcl*) */
EXPORTED const char *__asan_default_options(void) /* NOLINT(*-reserved-identifier,cert-dcl*) */
{
	return PM_AGENT_ASAN_OPTIONS;
}
