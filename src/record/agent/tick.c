#include "record/agent/tick.h"

#include "record/agent/debts.h"
#include "record/agent/faults.h"
#include "record/agent/sample.h"
#include "record/agent/session.h"
#include "record/agent/system.h"

#include <sys/prctl.h>

#define USER_CODE_SEGMENT_64 0x33
/* A tick that comes sooner after the last one, at the same address, fell into our own handler. */
#define LEAST_PROGRESS_NS 20000
/* Ticks are short, so few fall into the same moment. One that finds no ring is counted as lost. */
#define EARLY_LANES 4

struct tick {
	struct pm_thread *thread;
	struct pm_lane *lane;
	const ucontext_t *context;
	uint64_t period_ns; /* 0 for one that only makes up for debts */
};

/** The C library uses the signal to carry a change of user to every thread. */
static volatile struct pm_signal_action displaced;

/*
 * A tick blocks the program's signals, whose handlers must not run on top of it. But the kernel
 * wakes another thread for a blocked signal even if it is ignored, and that one's epoll_wait() then
 * fails. So these, which other processes commonly cause, stay unblocked while they are ignored.
 */
static const int often_ignored[] = { SIGCHLD, SIGWINCH, SIGHUP };
static _Atomic uint64_t unblocked;

static void on_signal(int signal_number, siginfo_t *details, void *untyped_context);

static uint64_t find_ignored(void)
{
	uint64_t ignored = 0;
	for (size_t i = 0; i < PM_COUNTOF(often_ignored); i++) {
		int number = often_ignored[i];
		struct pm_signal_action action = { 0 };
		pm_signal_action_swap(number, NULL, &action);
		if ((uintptr_t)action.handler == (uintptr_t)SIG_IGN ||
		    (!action.handler && number != SIGHUP))
			ignored |= PM_SIGNAL_BIT(number);
	}
	return ignored;
}

static void set_action(uint64_t ignored)
{
	struct pm_signal_action action = pm_signal_action_of(on_signal);
	struct pm_signal_action old = action;
	action.mask = ~ignored;
	unblocked = ignored;
	pm_signal_action_swap(PM_AGENT_TICK_SIGNAL, &action, &old);
	if (old.handler != on_signal)
		displaced = old;
}

/** For a handler that was removed, or installed by a way that we do not see. */
static void follow_handlers(void)
{
	uint64_t ignored = find_ignored();
	if (ignored == unblocked)
		return;
	pm_signal_mask(SIG_BLOCK, unblocked & ~ignored);
	set_action(ignored);
}

static uint64_t ip_of(const ucontext_t *context)
{
	return (uint64_t)context->uc_mcontext.gregs[REG_RIP];
}

static void describe(struct pm_agent_message *header, const struct tick *tick)
{
	*header = (struct pm_agent_message){
		.is_in_step = tick->period_ns && pm_timers_may_be_in_step(&tick->thread->timers),
		.tid = tick->thread->timers.tid,
		.time_ns = pm_now_ns((clockid_t)pm_session.config.clock_id),
		.ip = ip_of(tick->context),
		.took_ns = tick->period_ns ? tick->thread->latest_took_ns : 0,
	};
	PM_SYSCALL(getcpu, &header->cpu);
	if (pm_session_has(PM_AGENT_SENDS_MAPS))
		PM_SYSCALL(prctl, PR_GET_NAME, header->thread_name);
}

static void take_on_lane(void *untyped_tick)
{
	const struct tick *tick = untyped_tick;
	struct pm_lane *lane = tick->lane;
	if (!pm_lane_prepare(lane))
		return;
	describe(&lane->header, tick);
	/*
	 * The kernel thinks that we have left the signal stack, and would put the frame of a fault
	 * over that of this tick. Returning from the tick restores the thread's own.
	 */
	const stack_t stack = { .ss_sp = lane->stack, .ss_size = sizeof(lane->stack) };
	PM_SYSCALL(sigaltstack, &stack);
	lane->must_stop = false;
	tick->thread->lane = lane;
	if (pm_faults_catch(pm_sample_recover)) {
		follow_handlers();
		if (!tick->period_ns)
			pm_sample_debts(tick->thread, tick->context);
		else if (pm_session.config.burst_length)
			pm_sample_burst(tick->thread, tick->context, tick->period_ns);
		else
			pm_sample_plain(tick->thread, tick->context, tick->period_ns);
		pm_faults_release();
	} else if (tick->period_ns) {
		pm_lanes_count_busy_tick();
	}
	tick->thread->lane = NULL;
}

static void take(struct pm_thread *thread, const ucontext_t *context, uint64_t period_ns)
{
	struct tick tick = { thread, pm_lane_take(), context, period_ns };
	if (!tick.lane) {
		pm_lanes_count_busy_tick();
		return;
	}
	pm_call_on_stack(&tick, take_on_lane, tick.lane->stack + sizeof(tick.lane->stack));
	pm_lane_release(tick.lane);
}

/** A burst's own time is in the thread's CPU time, so it is taken off what the next one stands for.
 */
static void take_timed(struct pm_thread *thread, const ucontext_t *context, uint64_t period_ns)
{
	uint64_t start_ns = pm_now_ns(CLOCK_THREAD_CPUTIME_ID);
	if (ip_of(context) == thread->latest_ip &&
	    start_ns - thread->latest_end_ns < LEAST_PROGRESS_NS)
		return;
	if (pm_session.config.burst_length)
		period_ns = PM_MAX(period_ns - thread->latest_took_ns % period_ns, period_ns / 8);
	take(thread, context, period_ns);
	thread->latest_ip = ip_of(context);
	thread->latest_end_ns = pm_now_ns(CLOCK_THREAD_CPUTIME_ID);
	thread->latest_took_ns = thread->latest_end_ns - start_ns;
}

static void serve(struct pm_thread *thread, const siginfo_t *details, const ucontext_t *context)
{
	bool is_64_bit = (uint16_t)context->uc_mcontext.gregs[REG_CSGSFS] == USER_CODE_SEGMENT_64;
	if (pm_tick_watches_kernel(details)) {
		if (is_64_bit && pm_debts_has(ip_of(context)))
			take(thread, context, 0);
		return;
	}
	uint64_t period_ns = pm_timers_take_tick(&thread->timers, details);
	if (is_64_bit && period_ns)
		take_timed(thread, context, period_ns);
}

static void connect_lane(struct pm_lane *lane, struct pm_thread *thread)
{
	static const ucontext_t nowhere;
	if (!pm_lane_prepare(lane) || !pm_session_has(PM_AGENT_SENDS_MAPS))
		return;
	describe(&lane->header, &(struct tick){ thread, lane, &nowhere });
	lane->maps.is_current = false;
	pm_sent_maps_update(&lane->maps, &lane->writer, &lane->header);
}

void pm_tick_connect_early(void)
{
	if (!pm_session.number || !pm_this_thread || !pm_session_is_own_process())
		return;
	uint64_t mask = pm_signal_mask(SIG_BLOCK, UINT64_MAX);
	struct pm_lane *lanes[EARLY_LANES];
	size_t count = 0;
	while (count < EARLY_LANES && (lanes[count] = pm_lane_take()))
		connect_lane(lanes[count++], pm_this_thread);
	while (count)
		pm_lane_release(lanes[--count]);
	pm_signal_mask(SIG_SETMASK, mask);
}

static void pass_on(int signal_number, siginfo_t *details, void *context)
{
	pm_signal_handler *handler = displaced.handler;
	if ((uintptr_t)handler > (uintptr_t)SIG_IGN) {
		handler(signal_number, details, context);
	} else if (!handler) {
		pm_signal_action_swap(signal_number, &(struct pm_signal_action){ 0 }, NULL);
		PM_SYSCALL(tkill, PM_SYSCALL(gettid), signal_number);
	}
}

static void on_signal(int signal_number, siginfo_t *details, void *untyped_context)
{
	const ucontext_t *context = untyped_context;
	if (details->si_code <= 0 && details->si_code != SI_TIMER) {
		pass_on(signal_number, details, untyped_context);
		return;
	}
	struct pm_thread *thread = pm_session.is_halted ? NULL : pm_thread_find();
	if (!thread || !pm_try_lock(&thread->lock))
		return;
	memcpy(thread->registers, context->uc_mcontext.gregs, sizeof(thread->registers));
	if (pm_session.number)
		serve(thread, details, context);
	if (!pm_session.number)
		pm_timers_stop(&thread->timers);
	/* The thread that will look for leaks must not hide one. */
	if (thread->timers.tid == pm_session.pid)
		memset(thread->registers, 0, sizeof(thread->registers));
	pm_unlock(&thread->lock);
}

bool pm_tick_install(void)
{
	struct pm_signal_action action = { 0 };
	pm_signal_action_swap(PM_AGENT_TICK_SIGNAL, NULL, &action);
	if (action.handler == on_signal)
		return false;
	displaced = action;
	set_action(find_ignored());
	return true;
}

bool pm_tick_may_leave_unblocked(int signal_number)
{
	for (size_t i = 0; i < PM_COUNTOF(often_ignored); i++) {
		if (often_ignored[i] == signal_number)
			return true;
	}
	return false;
}

void pm_tick_block(int signal_number)
{
	if (unblocked & PM_SIGNAL_BIT(signal_number))
		set_action(unblocked & ~PM_SIGNAL_BIT(signal_number));
}

void pm_tick_swap_displaced(const struct pm_signal_action *action, struct pm_signal_action *out_old)
{
	pm_tick_install();
	const struct pm_signal_action old = displaced;
	if (action)
		displaced = *action;
	if (out_old)
		*out_old = old;
}
