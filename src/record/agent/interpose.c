/* The functions of the C library that the agent stands in front of. It exports nothing else. */
#include "record/agent/agent.h"
#include "record/agent/faults.h"
#include "record/agent/kernel_calls.h"
#include "record/agent/originals.h"
#include "record/agent/system.h"

#include <errno.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <threads.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define MAX_ERROR_NUMBER 4095

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' are reserved */

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			    void *(*start)(void *), void *argument)
{
	return pm_agent_create_thread(PM_ORIGINAL(pthread_create), thread, attributes, start,
				      argument);
}

/** The two kinds of start function differ only in how much of one register they return. */
static int create_c11_thread(pthread_t *thread, const pthread_attr_t *attributes PM_UNUSED,
			     void *(*start)(void *), void *argument)
{
	return PM_ORIGINAL(thrd_create)(thread, (thrd_start_t)(uintptr_t)start, argument);
}

EXPORTED int thrd_create(thrd_t *thread, thrd_start_t start, void *argument)
{
	return pm_agent_create_thread(create_c11_thread, thread, NULL,
				      (void *(*)(void *))(uintptr_t)start, argument);
}

EXPORTED int timer_create(clockid_t clock, struct sigevent *event, timer_t *out)
{
	int result = PM_ORIGINAL(timer_create)(clock, event, out);
	if (result == 0 && event && event->sigev_notify == SIGEV_THREAD)
		pm_agent_reclaim_signal();
	return result;
}

/* Not in a handler of pthread_atfork(), where the program's malloc() may still be locked. */
EXPORTED pid_t fork(void)
{
	pid_t child = PM_ORIGINAL(fork)();
	if (child == 0)
		pm_agent_resume_sleeper();
	return child;
}

EXPORTED int daemon(int keeps_folder, int keeps_descriptors)
{
	int result = PM_ORIGINAL(daemon)(keeps_folder, keeps_descriptors);
	pm_agent_resume_sleeper();
	return result;
}

EXPORTED int sigaction(int signal_number, const struct sigaction *action, struct sigaction *out_old)
{
	/*
	 * The program's own signal stack may have no room for a tick on top of its handler. One
	 * with SA_NODEFER tends to jump out, and would leave ticks blocked for good.
	 */
	struct sigaction guarded;
	if (action && (action->sa_flags & (SA_ONSTACK | SA_NODEFER)) == SA_ONSTACK &&
	    pm_agent_is_active()) {
		guarded = *action;
		guarded.sa_mask.__val[0] |= PM_SIGNAL_BIT(PM_AGENT_TICK_SIGNAL);
		action = &guarded;
	}
	bool is_held_off = pm_agent_hold_off_for(signal_number);
	int result = PM_ORIGINAL(sigaction)(signal_number, action, out_old);
	if (is_held_off)
		pm_faults_let_on();
	if (result == 0 && out_old)
		out_old->sa_mask.__val[0] &= ~PM_SIGNAL_BIT(PM_AGENT_TICK_SIGNAL);
	return result;
}

static sighandler_t set_handler(__typeof__(&signal) set, int signal_number, sighandler_t handler)
{
	bool is_held_off = pm_agent_hold_off_for(signal_number);
	sighandler_t old = set(signal_number, handler);
	if (is_held_off)
		pm_faults_let_on();
	return old;
}

EXPORTED sighandler_t signal(int signal_number, sighandler_t handler)
{
	return set_handler(PM_ORIGINAL(signal), signal_number, handler);
}

/** What signal() is in strict ISO C. */
EXPORTED sighandler_t __sysv_signal(int signal_number, sighandler_t handler)
{
	return set_handler(PM_ORIGINAL(__sysv_signal), signal_number, handler);
}

#define TAKE_ARGUMENTS(last, arguments, first_index)                           \
	do {                                                                   \
		va_list list;                                                  \
		va_start(list, last);                                          \
		for (size_t i = (first_index); i < PM_COUNTOF(arguments); i++) \
			(arguments)[i] = va_arg(list, long);                   \
		va_end(list);                                                  \
	} while (0)

EXPORTED long ptrace(enum __ptrace_request request, ...)
{
	long arguments[3];
	TAKE_ARGUMENTS(request, arguments, 0);
	if (request == PTRACE_TRACEME)
		pm_agent_halt(PM_AGENT_TRACED);
	return PM_ORIGINAL(ptrace)(request, arguments[0], arguments[1], arguments[2]);
}

/* The rest are no more than their system calls. */

static long call_kernel(long number, const long *arguments)
{
	long result = pm_kernel_call(number, arguments);
	if ((unsigned long)result < -(unsigned long)MAX_ERROR_NUMBER)
		return result;
	errno = (int)-result;
	return -1;
}

#define CALL_KERNEL(name, ...) \
	(int)call_kernel(SYS_##name, (const long[PM_KERNEL_CALL_ARGUMENTS]){ __VA_ARGS__ })

EXPORTED long syscall(long number, ...)
{
	long arguments[PM_KERNEL_CALL_ARGUMENTS];
	TAKE_ARGUMENTS(number, arguments, 0);
	return call_kernel(number, arguments);
}

EXPORTED int prctl(int option, ...)
{
	long arguments[PM_KERNEL_CALL_ARGUMENTS] = { option };
	TAKE_ARGUMENTS(option, arguments, 1);
	return (int)call_kernel(SYS_prctl, arguments);
}

EXPORTED int sigaltstack(const stack_t *stack, stack_t *out_old)
{
	return CALL_KERNEL(sigaltstack, (long)stack, (long)out_old);
}

EXPORTED int mlockall(int flags)
{
	return CALL_KERNEL(mlockall, flags);
}

EXPORTED int unshare(int flags)
{
	return CALL_KERNEL(unshare, flags);
}

EXPORTED int setns(int fd, int type)
{
	return CALL_KERNEL(setns, fd, type);
}

int capset(void *header, const void *data); /* no header declares it */
EXPORTED int capset(void *header, const void *data)
{
	return CALL_KERNEL(capset, (long)header, (long)data);
}

/* The header may rename these to their twins for large files, which on x86-64 are the same. */
EXPORTED int pm_set_limit(int resource, const void *limit) __asm__("setrlimit");
EXPORTED int pm_set_limit_64(int resource, const void *limit) __asm__("setrlimit64")
	__attribute__((alias("setrlimit")));

int pm_set_limit(int resource, const void *limit)
{
	return CALL_KERNEL(prlimit64, 0, resource, (long)limit);
}

EXPORTED int pm_swap_limit(pid_t pid, int resource, const void *limit,
			   void *out_old) __asm__("prlimit");
EXPORTED int pm_swap_limit_64(pid_t pid, int resource, const void *limit,
			      void *out_old) __asm__("prlimit64") __attribute__((alias("prlimit")));

int pm_swap_limit(pid_t pid, int resource, const void *limit, void *out_old)
{
	return CALL_KERNEL(prlimit64, pid, resource, (long)limit, (long)out_old);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/** GCC's AddressSanitizer would end a program in which any library is loaded before its own. */
const char *__asan_default_options(void);	  /* NOLINT(*-reserved-identifier,cert-dcl*) */
EXPORTED const char *__asan_default_options(void) /* NOLINT(*-reserved-identifier,cert-dcl*) */
{
	return PM_AGENT_ASAN_OPTIONS;
}
