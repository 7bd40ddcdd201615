#include "record/agent/sleeper.h"

#include "record/agent/debts.h"
#include "record/agent/decoder.h"
#include "record/agent/session.h"
#include "record/agent/system.h"
#include "record/agent/threads.h"
#include "record/agent/tick.h"

#include <sys/prctl.h>

static atomic_int sleeper_tid;
static atomic_bool is_running;
static atomic_bool must_end;

static void wake(const struct pm_agent_config *config)
{
	pm_session_fail(PM_AGENT_TAKEN_OVER);
	pm_threads_stop_timers();
	pm_session.config = *config;
	/* A service's filter commonly kills for perf_event_open(), but allows all else that we do.
	 */
	if (pm_count_seccomp_filters() != 0)
		pm_session.config.features &= ~(uint64_t)PM_AGENT_MAY_USE_PERF_EVENTS;
	pm_debts_clear();
	pm_tick_install();
	pm_session_begin();
	if (config->burst_length && !pm_decoder_load())
		pm_session_fail(PM_AGENT_NO_DECODER);
	else if (pm_session_greet(PM_AGENT_FINE, -1))
		pm_threads_start_timers();
}

static void *sleep_until_woken(void *argument PM_UNUSED)
{
	const uint64_t awaited = PM_SIGNAL_BIT(PM_AGENT_WAKE_SIGNAL);
	/* The C library must still reach this thread when the program changes its user. */
	pm_signal_mask(SIG_SETMASK, ~PM_SIGNAL_BIT(PM_AGENT_TICK_SIGNAL));
	sleeper_tid = (int)PM_SYSCALL(gettid);
	PM_SYSCALL(prctl, PR_SET_NAME, PM_AGENT_THREAD_NAME);
	union {
		struct pm_agent_config config;
		uint64_t words[PM_AGENT_CONFIG_WORDS];
	} received = { 0 };
	size_t count = 0;
	while (!must_end) {
		siginfo_t details = { 0 };
		if (PM_SYSCALL(rt_sigtimedwait, &awaited, &details, NULL, sizeof(awaited)) < 0 ||
		    details.si_code != SI_QUEUE)
			continue;
		/* Words out of order are from two recorders at once, or from another release. */
		if ((size_t)details.si_errno != count)
			count = 0;
		if ((size_t)details.si_errno == count)
			received.words[count++] = (uintptr_t)details.si_value.sival_ptr;
		if (count == PM_AGENT_CONFIG_WORDS && received.config.protocol == PM_AGENT_PROTOCOL)
			wake(&received.config);
		count %= PM_AGENT_CONFIG_WORDS;
	}
	return NULL;
}

void pm_sleeper_start(pm_thread_creator *create)
{
	sleeper_tid = 0;
	must_end = false;
	/* The new thread must get none of the program's signals, even before it runs. */
	uint64_t mask = pm_signal_mask(SIG_BLOCK, UINT64_MAX);
	pthread_t thread;
	is_running = create(&thread, NULL, sleep_until_woken, NULL) == 0;
	pm_signal_mask(SIG_SETMASK, mask);
	pm_tick_install();
}

void pm_sleeper_stop(void)
{
	if (!atomic_exchange(&is_running, false))
		return;
	must_end = true;
	for (int pauses = 0; pauses < PM_PAUSES_PER_SECOND; pauses++) {
		int tid = sleeper_tid;
		if (tid && PM_SYSCALL(tgkill, pm_session.pid, tid,
				      pauses % 64 ? 0 : PM_AGENT_WAKE_SIGNAL) != 0)
			return;
		pm_pause();
	}
}
