#include "record/agent/threads.h"

#include "record/agent/session.h"
#include "record/agent/system.h"

#include <sys/mman.h>

/*
 * The kernel puts about 4 KiB on the stack for a signal, which a coroutine may not have to spare.
 * Handlers of the program that ask for a signal stack, and have none, get this one too.
 */
#define SIGNAL_STACK_BYTES (512 * PM_KIB)
#define LEAST_SIGNAL_STACK_BYTES (6 * PM_KIB)

_Thread_local struct pm_thread *pm_this_thread;

static _Atomic(struct pm_thread *) all_threads;
static atomic_uint taken_count;

#define EACH_THREAD(thread) \
	for (struct pm_thread *thread = all_threads; thread; thread = thread->next)

/** It lies below the thread's struct, and above a guard page. */
static stack_t signal_stack_of(struct pm_thread *thread)
{
	return (stack_t){ .ss_sp = (uint8_t *)thread - SIGNAL_STACK_BYTES,
			  .ss_size = SIGNAL_STACK_BYTES };
}

struct pm_thread *pm_thread_take(void)
{
	taken_count++;
	EACH_THREAD(thread)
	{
		if (!thread->is_taken && pm_try_lock(&thread->is_taken))
			return thread;
	}
	uint8_t *memory = pm_map_memory(SIGNAL_STACK_BYTES + UINT64_C(2) * PM_PAGE_BYTES, -1);
	if (!memory) {
		taken_count--;
		return NULL;
	}
	PM_SYSCALL(mprotect, memory, PM_PAGE_BYTES, PROT_NONE);
	struct pm_thread *thread = (void *)(memory + PM_PAGE_BYTES + SIGNAL_STACK_BYTES);
	thread->is_taken = true;
	thread->next = all_threads;
	while (!atomic_compare_exchange_weak(&all_threads, &thread->next, thread))
		;
	return thread;
}

/** The caller has the thread's lock. */
static void restart_timers(struct pm_thread *thread, bool is_exact)
{
	pm_timers_stop(&thread->timers);
	if (!pm_session.number || !thread->is_running)
		return;
	if (thread->cannot_take_signals)
		pm_session_greet(PM_AGENT_SMALL_SIGNAL_STACK, -1);
	else if (!pm_timers_start(&thread->timers, is_exact))
		pm_session_greet(PM_AGENT_NO_TIMER, -1);
}

/** Gives the calling thread our stack if it has none. Returns whether signals fit on its own. */
static bool provide_signal_stack(struct pm_thread *thread)
{
	const stack_t ours = signal_stack_of(thread);
	stack_t now = { .ss_flags = SS_DISABLE };
	PM_SYSCALL(sigaltstack, NULL, &now);
	if (now.ss_flags & SS_DISABLE)
		PM_SYSCALL(sigaltstack, &ours);
	return (now.ss_flags & SS_DISABLE) || now.ss_size >= LEAST_SIGNAL_STACK_BYTES;
}

void pm_thread_enter(struct pm_thread *thread, const void *stack_end, bool is_first_of_program)
{
	uint64_t mask = pm_signal_mask(SIG_BLOCK, UINT64_MAX);
	if (pm_lock(&thread->lock)) {
		pm_this_thread = thread;
		thread->timers = (struct pm_timers){ .tid = (int32_t)PM_SYSCALL(gettid) };
		thread->stack_end_vaddr = (uintptr_t)stack_end;
		thread->latest_ip = thread->latest_took_ns = 0;
		thread->cannot_take_signals = !provide_signal_stack(thread);
		thread->is_running = true;
		restart_timers(thread, is_first_of_program);
		pm_unlock(&thread->lock);
	}
	pm_signal_mask(SIG_SETMASK, mask & ~PM_SIGNAL_BIT(PM_AGENT_TICK_SIGNAL));
}

bool pm_thread_release(struct pm_thread *thread)
{
	bool is_reusable = !pm_session.is_halted;
	if (is_reusable && thread == pm_this_thread && (is_reusable = pm_lock(&thread->lock))) {
		pm_timers_stop(&thread->timers);
		thread->is_running = false;
		pm_this_thread = NULL;
		stack_t now = { 0 };
		PM_SYSCALL(sigaltstack, NULL, &now);
		if (now.ss_sp == signal_stack_of(thread).ss_sp)
			is_reusable =
				PM_SYSCALL(sigaltstack, &(stack_t){ .ss_flags = SS_DISABLE }) == 0;
		pm_unlock(&thread->lock);
	}
	if (is_reusable)
		pm_unlock(&thread->is_taken);
	return --taken_count == 0;
}

long pm_thread_set_signal_stack(const stack_t *stack, stack_t *out_old)
{
	struct pm_thread *thread = pm_this_thread;
	if (!thread)
		return PM_SYSCALL(sigaltstack, stack, out_old);
	bool is_watched = stack && !pm_session.is_halted;
	uint64_t mask = is_watched ? pm_signal_mask(SIG_BLOCK, UINT64_MAX) : 0;
	long result = PM_SYSCALL(sigaltstack, stack, out_old);
	if (result == 0 && out_old && out_old->ss_sp == signal_stack_of(thread).ss_sp)
		*out_old = (stack_t){ .ss_flags = SS_DISABLE };
	if (!is_watched)
		return result;
	/* The child of a vfork shares this memory, but not the timers. */
	if (thread->timers.tid == PM_SYSCALL(gettid) && pm_lock(&thread->lock)) {
		bool cannot_take_signals = !provide_signal_stack(thread);
		bool has_changed = cannot_take_signals != thread->cannot_take_signals;
		thread->cannot_take_signals = cannot_take_signals;
		if (has_changed)
			restart_timers(thread, false);
		pm_unlock(&thread->lock);
	}
	/* A tick may be waiting already. */
	uint64_t held = thread->cannot_take_signals ? PM_SIGNAL_BIT(PM_AGENT_TICK_SIGNAL) : 0;
	while (held &&
	       PM_SYSCALL(rt_sigtimedwait, &held, NULL, &(struct timespec){ 0 }, sizeof(held)) > 0)
		;
	pm_signal_mask(SIG_SETMASK, mask);
	return result;
}

void pm_threads_start_timers(void)
{
	EACH_THREAD(thread)
	{
		if (!pm_lock(&thread->lock))
			continue;
		restart_timers(thread, false);
		pm_unlock(&thread->lock);
	}
}

void pm_threads_stop_timers(void)
{
	pm_session_end();
	pm_threads_start_timers();
}

void pm_threads_forget_others(void)
{
	EACH_THREAD(thread)
	{
		thread->is_taken = thread == pm_this_thread;
		thread->lock = thread->is_running = false;
		thread->timers = (struct pm_timers){ 0 };
		thread->lane = NULL;
	}
	taken_count = pm_this_thread != NULL;
}
