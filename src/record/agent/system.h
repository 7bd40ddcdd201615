/*
 * The agent's own way to the kernel. The C library's functions may be replaced by the program or a
 * sanitizer, may be cancellation points, and set errno. None of that may happen in a handler.
 */
#ifndef PM_RECORD_AGENT_SYSTEM_H
#define PM_RECORD_AGENT_SYSTEM_H

#include "base/macros.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>

/** Yields the result, or minus the error number. Missing arguments are 0. */
#define PM_SYSCALL(...) PM_SYSCALL_OF(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define PM_SYSCALL_OF(name, a, b, c, d, e, f, ...) \
	pm_syscall(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline long pm_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long fourth __asm__("r10") = d;
	register long fifth __asm__("r8") = e;
	register long sixth __asm__("r9") = f;
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
			 : "rcx", "r11", "memory");
	return number;
}

#define PM_SIGNAL_BIT(signal_number) (UINT64_C(1) << ((signal_number) - 1))

typedef void pm_signal_handler(int signal_number, siginfo_t *details, void *context);

/** As the kernel has it, which is not as the C library does. */
struct pm_signal_action {
	pm_signal_handler *handler;
	uint64_t flags;
	void (*restorer)(void);
	uint64_t mask;
};

/** An action that runs @handler on the thread's signal stack, with all signals blocked. */
struct pm_signal_action pm_signal_action_of(pm_signal_handler *handler);
/** Either may be NULL. */
void pm_signal_action_swap(int signal_number, const struct pm_signal_action *action,
			   struct pm_signal_action *out_old);
/** As sigprocmask(), for this thread. Returns the old mask. */
uint64_t pm_signal_mask(int how, uint64_t mask);

/** NULL on failure. With a descriptor the mapping is shared, and with -1 it is fresh memory. */
void *pm_map_memory(size_t size, int fd);
uint64_t pm_now_ns(clockid_t clock);
/** Gives other threads a moment. */
void pm_pause(void);
/** Waits for a lock. False if that takes over a second: its holder may be waiting for us. */
bool pm_lock(atomic_bool *lock);

static inline bool pm_try_lock(atomic_bool *lock)
{
	return !atomic_exchange_explicit(lock, true, memory_order_acquire);
}

static inline void pm_unlock(atomic_bool *lock)
{
	atomic_store_explicit(lock, false, memory_order_release);
}

/** Calls @function on another stack. A debugger can follow the frames back. */
void pm_call_on_stack(void *argument, void (*function)(void *), void *stack_end);

#define PM_PAUSES_PER_SECOND 10000

#endif
