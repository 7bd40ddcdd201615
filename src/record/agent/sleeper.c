#include "record/agent/sleeper.h"

#include "record/agent/debts.h"
#include "record/agent/decoder.h"
#include "record/agent/lane.h"
#include "record/agent/session.h"
#include "record/agent/surroundings.h"
#include "record/agent/system.h"
#include "record/agent/threads.h"

#include <errno.h>
#include <linux/close_range.h>
#include <sys/prctl.h>

#define STACK_BYTES (256 * PM_KIB)
/* The words of recorders that call at the same moment are kept apart by their process ids. */
#define CALLERS 31

#pragma weak pthread_attr_setstacksize

struct call {
	union {
		struct pm_agent_config config;
		uint64_t words[PM_AGENT_CONFIG_WORDS];
	};
	pid_t pid;
	size_t count;
};

static atomic_int sleeper_tid;
static atomic_bool is_running;
static atomic_bool must_end;
static bool is_awake; /* there may be timers or lanes */

/** Threads that have been idle since the session ended still have their timers. */
static void fall_asleep(void)
{
	pm_threads_stop_timers();
	pm_lanes_free();
	is_awake = false;
}

/** Ours must not take a number that a program with one thread counts on, or be closed by it. */
static void use_own_descriptors(void)
{
	PM_SYSCALL(close_range, 0, UINT32_MAX, CLOSE_RANGE_UNSHARE);
}

static bool has_recorder(void)
{
	use_own_descriptors();
	pm_session_greet(PM_AGENT_FINE, -1);
	return pm_session.number;
}

static void wake(struct pm_agent_config *config)
{
	/* The caller's word for its user is not believed: it must be root, or our own. */
	config->recorder_uid = 0;
	if (has_recorder()) {
		pm_session_refuse(config, PM_AGENT_TAKEN_OVER);
		return;
	}
	fall_asleep();
	/* A service's filter commonly kills for perf_event_open(), but allows the rest. */
	if (pm_supervision_read().seccomp_filters)
		config->features &= ~(uint64_t)PM_AGENT_MAY_USE_PERF_EVENTS;
	pm_session.config = *config;
	pm_debts_clear();
	pm_session_begin();
	is_awake = true;
	if (config->burst_length && !pm_decoder_is_loaded())
		pm_session_fail(PM_AGENT_NO_DECODER);
	else if (has_recorder())
		pm_threads_start_timers();
}

static void take_word(struct call *call, const siginfo_t *details)
{
	if (details->si_errno == 0)
		*call = (struct call){ .pid = details->si_pid };
	if (call->pid != details->si_pid || (size_t)details->si_errno != call->count ||
	    call->count == PM_AGENT_CONFIG_WORDS)
		return;
	call->words[call->count++] = (uintptr_t)details->si_value.sival_ptr;
	if (call->count == PM_AGENT_CONFIG_WORDS && pm_agent_config_is_valid(&call->config))
		wake(&call->config);
}

static void *sleep_until_woken(void *argument PM_UNUSED)
{
	const uint64_t awaited = PM_SIGNAL_BIT(PM_AGENT_WAKE_SIGNAL);
	const struct timespec between_checks = { .tv_sec = 1 };
	/* The C library must still reach this thread when the program changes its user. */
	pm_signal_mask(SIG_SETMASK, ~PM_SIGNAL_BIT(PM_AGENT_TICK_SIGNAL));
	sleeper_tid = (int)PM_SYSCALL(gettid);
	PM_SYSCALL(prctl, PR_SET_NAME, PM_AGENT_THREAD_NAME);
	struct call calls[CALLERS] = { 0 };
	while (!must_end) {
		siginfo_t details = { 0 };
		long result = PM_SYSCALL(rt_sigtimedwait, &awaited, &details,
					 is_awake ? &between_checks : NULL, sizeof(awaited));
		if (result > 0 && details.si_code == SI_QUEUE)
			take_word(&calls[(uint32_t)details.si_pid % CALLERS], &details);
		else if (result == -EAGAIN && !has_recorder())
			fall_asleep();
		else if (result < 0 && result != -EAGAIN && result != -EINTR)
			break; /* a filter denies it, and would do so at full speed */
	}
	return NULL;
}

void pm_sleeper_start(pm_thread_creator *create)
{
	if (is_running)
		return;
	sleeper_tid = 0;
	must_end = false;
	pthread_t thread;
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	/* The new thread must get none of the program's signals, even before it runs. */
	uint64_t mask = pm_signal_mask(SIG_BLOCK, UINT64_MAX);
	/* The program's thread-local variables must fit on the stack too. */
	int number = EINVAL;
	for (size_t bytes = STACK_BYTES; number == EINVAL && bytes < PM_GIB; bytes *= 4) {
		pthread_attr_setstacksize(&attributes, bytes);
		number = create(&thread, &attributes, sleep_until_woken, NULL);
	}
	is_running = number == 0;
	pm_signal_mask(SIG_SETMASK, mask);
	pthread_attr_destroy(&attributes);
}

bool pm_sleeper_stop(void)
{
	if (!atomic_exchange(&is_running, false))
		return false;
	must_end = true;
	for (int pauses = 0; pauses < 10 * PM_PAUSES_PER_SECOND; pauses++) {
		int tid = sleeper_tid;
		if (tid && PM_SYSCALL(tgkill, pm_session.pid, tid,
				      pauses % 64 ? 0 : PM_AGENT_WAKE_SIGNAL) == -ESRCH)
			break;
		pm_pause();
	}
	return true;
}

void pm_sleeper_forget(void)
{
	is_running = false;
}
