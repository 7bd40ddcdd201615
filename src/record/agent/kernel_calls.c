#include "record/agent/kernel_calls.h"

#include "record/agent/agent.h"
#include "record/agent/faults.h"
#include "record/agent/surroundings.h"
#include "record/agent/system.h"
#include "record/agent/threads.h"
#include "record/agent/tick.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

#define LANDLOCK_RESTRICT_SELF 446   /* not in the headers before Linux 5.13 */
#define SET_SYSCALL_USER_DISPATCH 59 /* nor this before 5.11 */
#define TICK_BIT PM_SIGNAL_BIT(PM_AGENT_TICK_SIGNAL)

static long pass_on(long number, const long *a)
{
	return pm_syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

/** For a call that needs the process to have one thread, or that changes this thread's rights. */
static long call_without_sleeper(long number, const long *arguments)
{
	bool is_paused = pm_agent_pause_sleeper();
	long result = pass_on(number, arguments);
	if (is_paused)
		pm_agent_resume_sleeper();
	return result;
}

/** A program that restricts itself may die of any call of ours. */
static long restrict_self(long number, const long *arguments, bool can_succeed)
{
	if (can_succeed)
		pm_agent_halt_for_filter();
	return pass_on(number, arguments);
}

static bool may_kill(const struct sock_fprog *filter)
{
	for (const struct sock_filter *rule = filter->filter; rule < filter->filter + filter->len;
	     rule++) {
		uint32_t action = rule->code == (BPF_RET | BPF_K) ?
					  rule->k & SECCOMP_RET_ACTION_FULL :
					  SECCOMP_RET_KILL;
		if (BPF_CLASS(rule->code) == BPF_RET && action != SECCOMP_RET_ALLOW &&
		    action != SECCOMP_RET_ERRNO)
			return true;
	}
	return false;
}

/** It outlives an exec, where a sleeper could not tell it from the filter of its service. */
static long add_filter(long number, const long *a)
{
	long result = restrict_self(number, a, a[2]);
	if (result >= 0 && may_kill((void *)a[2]))
		pm_agent_keep_out_of_children();
	return result;
}

static long control_process(const long *a)
{
	switch ((int)a[0]) {
	case PR_SET_SECCOMP:
		if ((int)a[1] == SECCOMP_MODE_FILTER)
			return add_filter(SYS_prctl, a);
		return restrict_self(SYS_prctl, a, (int)a[1] == SECCOMP_MODE_STRICT);
	case PR_SET_TSC:
		return restrict_self(SYS_prctl, a, (int)a[1] == PR_TSC_SIGSEGV);
	case SET_SYSCALL_USER_DISPATCH:
		return restrict_self(SYS_prctl, a, a[1]);
	case PR_SET_KEEPCAPS:
	case PR_SET_SECUREBITS:
	case PR_SET_NO_NEW_PRIVS:
	case PR_CAPBSET_DROP:
		return call_without_sleeper(SYS_prctl, a);
	default:
		return pass_on(SYS_prctl, a);
	}
}

static long change_action(const long *a)
{
	int signal_number = (int)a[0];
	bool is_ours = signal_number == PM_AGENT_TICK_SIGNAL && a[3] == sizeof(uint64_t);
	if (is_ours && pm_agent_is_here()) {
		pm_tick_swap_displaced((void *)a[1], (void *)a[2]);
		return 0;
	}
	bool is_held_off = pm_agent_hold_off_for(signal_number);
	long result = pass_on(SYS_rt_sigaction, a);
	if (is_held_off)
		pm_faults_let_on();
	return result;
}

/** As in the C library, the tick cannot be blocked. Only the kernel knows if the sets are valid. */
static long change_mask(const long *a)
{
	static _Thread_local bool seems_blocked __attribute__((tls_model("initial-exec")));
	long result = pass_on(SYS_rt_sigprocmask, a);
	if (result != 0 || !pm_agent_is_active())
		return result;
	const uint64_t *set = (void *)a[1];
	uint64_t *old = (void *)a[2];
	bool names_tick = set && (set == old || (*set & TICK_BIT));
	if (old && seems_blocked)
		*old |= TICK_BIT;
	if (set && (names_tick || (int)a[0] == SIG_SETMASK))
		seems_blocked = names_tick && (int)a[0] != SIG_UNBLOCK &&
				(pm_signal_mask(SIG_UNBLOCK, TICK_BIT) & TICK_BIT);
	return 0;
}

static long change_limit(long number, const long *arguments, bool sets_one)
{
	long result = pass_on(number, arguments);
	if (result == 0 && sets_one && pm_agent_is_active() && pm_limits_are_tight())
		pm_agent_halt(PM_AGENT_NO_MEMORY);
	return result;
}

long pm_kernel_call(long number, const long *a)
{
	switch (number) {
	case SYS_seccomp:
		if ((int)a[0] == SECCOMP_SET_MODE_FILTER)
			return add_filter(number, a);
		/* Libraries probe for features with calls that must fail. */
		return restrict_self(number, a, (int)a[0] == SECCOMP_SET_MODE_STRICT && !(int)a[1]);
	case SYS_prctl:
		return control_process(a);
	case SYS_rt_sigaction:
		return change_action(a);
	case SYS_rt_sigprocmask:
		return change_mask(a);
	case SYS_sigaltstack:
		return pm_thread_set_signal_stack((void *)a[0], (void *)a[1]);
	case SYS_setrlimit:
		return change_limit(number, a, true);
	case SYS_prlimit64:
		return change_limit(number, a, a[2]);
	case SYS_unshare:
	case SYS_setns:
	case SYS_capset:
		return call_without_sleeper(number, a);
	case LANDLOCK_RESTRICT_SELF:
		pm_tick_connect_early();
		return call_without_sleeper(number, a);
	case SYS_mlockall:
		if (pm_agent_is_active() && pm_locked_memory_is_tight() && PM_SYSCALL(geteuid))
			pm_agent_halt(PM_AGENT_NO_MEMORY);
		break;
	case SYS_ptrace:
		if (a[0] == PTRACE_TRACEME)
			pm_agent_halt(PM_AGENT_TRACED);
		break;
	case SYS_exit:
		pm_agent_leave_thread(pm_this_thread);
		break;
	default:
		break;
	}
	return pass_on(number, a);
}
