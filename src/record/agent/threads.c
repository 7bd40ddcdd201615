#include "record/agent/threads.h"

#include "record/agent/session.h"
#include "record/agent/surroundings.h"
#include "record/agent/system.h"

#include <asm/prctl.h>
#include <sys/mman.h>
#include <sys/resource.h>

/*
 * The kernel puts about 4 KiB on the stack for a signal, which a coroutine may not have to spare.
 * Handlers of the program that ask for a signal stack, and have none, get this one too.
 */
#define SIGNAL_STACK_BYTES (512 * PM_KIB)
#define LEAST_SIGNAL_STACK_BYTES (6 * PM_KIB)
/* Further below its thread's first frame, we are on some other stack. */
#define MAX_STACK_BYTES (8 * PM_MIB)
/* Each costs the program two of its 65,530 mappings, and its user two queued signals. */
#define MAX_THREADS 4096
#define QUEUED_SIGNALS_PER_THREAD 8
/* In so much CPU time a thread takes a tick that waits for it, and returns from that. */
#define RETURN_NS PM_NS_PER_MS
/* In place of a thread pointer. */
#define FREE 0
#define NOT_ENTERED 1

_Thread_local struct pm_thread *pm_this_thread;

static struct pm_thread threads[MAX_THREADS];
static _Atomic uintptr_t thread_pointers[MAX_THREADS];
static atomic_size_t used_count; /* of those, at any time */
static atomic_size_t taken_count;

static stack_t signal_stack_of(const struct pm_thread *thread)
{
	return (stack_t){ .ss_sp = thread->signal_stack, .ss_size = SIGNAL_STACK_BYTES };
}

static bool map_signal_stack(struct pm_thread *thread)
{
	size_t index = (size_t)(thread - threads);
	if (index && index >= pm_soft_limit(RLIMIT_SIGPENDING) / QUEUED_SIGNALS_PER_THREAD)
		return false;
	uint8_t *guard_page = pm_map_memory(PM_PAGE_BYTES + SIGNAL_STACK_BYTES, -1);
	if (!guard_page)
		return false;
	PM_SYSCALL(mprotect, guard_page, PM_PAGE_BYTES, PROT_NONE);
	thread->signal_stack = guard_page + PM_PAGE_BYTES;
	return true;
}

struct pm_thread *pm_thread_take(void)
{
	for (size_t i = 0; i < MAX_THREADS; i++) {
		uintptr_t pointer = thread_pointers[i];
		if (pointer != FREE ||
		    !atomic_compare_exchange_strong(&thread_pointers[i], &pointer, NOT_ENTERED))
			continue;
		taken_count++;
		for (size_t count = used_count; count <= i;)
			atomic_compare_exchange_weak(&used_count, &count, i + 1);
		if (threads[i].signal_stack || map_signal_stack(&threads[i]))
			return &threads[i];
		pm_thread_give_back(&threads[i]);
		break;
	}
	return NULL;
}

void pm_thread_give_back(struct pm_thread *thread)
{
	thread->start_argument = NULL;
	memset(thread->registers, 0, sizeof(thread->registers));
	thread_pointers[thread - threads] = FREE;
	taken_count--;
}

struct pm_thread *pm_thread_find(void)
{
	uintptr_t pointer = 0;
	if (pm_session.can_read_gs_base)
		__asm__ volatile("rdfsbase %0" : "=r"(pointer));
	else
		PM_SYSCALL(arch_prctl, ARCH_GET_FS, &pointer);
	for (size_t i = 0, count = used_count; pointer > NOT_ENTERED && i < count; i++) {
		if (thread_pointers[i] == pointer)
			return pm_this_thread;
	}
	return NULL;
}

size_t pm_threads_count(void)
{
	return taken_count;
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

/** Gives the calling thread our stack if it has none. Returns whether ticks may use its own. */
static bool provide_signal_stack(struct pm_thread *thread)
{
	const stack_t ours = signal_stack_of(thread);
	stack_t now = { .ss_flags = SS_DISABLE };
	PM_SYSCALL(sigaltstack, NULL, &now);
	if (now.ss_flags & SS_DISABLE)
		return PM_SYSCALL(sigaltstack, &ours) == 0;
	/* One in a local variable tends to outlive it, and a tick would then overwrite frames. */
	uint64_t depth = thread->stack_end_vaddr - (uintptr_t)&now;
	bool is_local = depth < MAX_STACK_BYTES && (uintptr_t)now.ss_sp - (uintptr_t)&now < depth;
	return now.ss_sp == ours.ss_sp || (now.ss_size >= LEAST_SIGNAL_STACK_BYTES && !is_local);
}

void pm_thread_enter(struct pm_thread *thread, const void *stack_end, bool is_first_of_program)
{
	uint64_t mask = pm_signal_mask(SIG_BLOCK, UINT64_MAX);
	if (pm_lock(&thread->lock)) {
		pm_this_thread = thread;
		thread_pointers[thread - threads] = (uintptr_t)__builtin_thread_pointer();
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

bool pm_thread_leave(struct pm_thread *thread)
{
	if (thread != pm_this_thread || thread->timers.tid != PM_SYSCALL(gettid) ||
	    !pm_lock(&thread->lock))
		return false;
	pm_timers_stop(&thread->timers);
	thread->is_running = false;
	pm_this_thread = NULL;
	stack_t now = { 0 };
	PM_SYSCALL(sigaltstack, NULL, &now);
	/* A thread that ends in a handler is still on that stack, so the next must have another. */
	if (now.ss_sp == thread->signal_stack &&
	    PM_SYSCALL(sigaltstack, &(stack_t){ .ss_flags = SS_DISABLE }) != 0)
		thread->signal_stack = NULL;
	pm_unlock(&thread->lock);
	pm_thread_give_back(thread);
	return true;
}

long pm_thread_set_signal_stack(const stack_t *stack, stack_t *out_old)
{
	struct pm_thread *thread = pm_this_thread;
	if (!thread)
		return PM_SYSCALL(sigaltstack, stack, out_old);
	bool is_watched = stack && !pm_session.is_halted;
	uint64_t mask = is_watched ? pm_signal_mask(SIG_BLOCK, UINT64_MAX) : 0;
	long result = PM_SYSCALL(sigaltstack, stack, out_old);
	if (result == 0 && out_old && out_old->ss_sp == thread->signal_stack)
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
	for (struct pm_thread *thread = threads; thread < threads + used_count; thread++) {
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

static bool may_be_in_tick(const struct pm_thread *thread)
{
	return thread != pm_this_thread && thread_pointers[thread - threads] > NOT_ENTERED &&
	       pm_timers_running_ns(&thread->timers) - thread->halted_at_ns < RETURN_NS &&
	       pm_thread_wants_cpu(thread->timers.tid);
}

void pm_threads_await_return(uint64_t deadline_ns)
{
	/* Enough for most, and all that can be done without /proc. */
	static const struct timespec usual = { .tv_nsec = 30 * PM_NS_PER_MS };
	struct pm_thread *end = threads + used_count;
	for (struct pm_thread *thread = threads; thread < end; thread++)
		thread->halted_at_ns = pm_timers_running_ns(&thread->timers);
	PM_SYSCALL(nanosleep, &usual, NULL);
	for (struct pm_thread *thread = threads; thread < end; thread++) {
		while (may_be_in_tick(thread) && pm_now_ns(CLOCK_MONOTONIC) < deadline_ns)
			pm_pause();
	}
}

void pm_threads_forget_others(void)
{
	for (struct pm_thread *thread = threads; thread < threads + used_count; thread++) {
		if (thread != pm_this_thread)
			thread_pointers[thread - threads] = FREE;
		thread->lock = thread->is_running = false;
		thread->timers = (struct pm_timers){ 0 };
		thread->lane = NULL;
	}
	taken_count = pm_this_thread != NULL;
}
