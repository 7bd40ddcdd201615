/* The program's threads: each has timers, and a stack for their signal. */
#ifndef PM_RECORD_AGENT_THREADS_H
#define PM_RECORD_AGENT_THREADS_H

#include "record/agent/timers.h"

#include <stdatomic.h>
#include <ucontext.h>

struct pm_lane;

/** These are static and used again. So LeakSanitizer sees the program's pointers in them. */
struct pm_thread {
	uint8_t *signal_stack;
	atomic_bool lock; /* for the rest; the handler holds it throughout a tick */
	bool is_running;
	bool cannot_take_signals;
	struct pm_timers timers;
	uint64_t stack_end_vaddr; /* no frame of the program lies above it */
	struct pm_lane *lane;	  /* while the handler works on one */

	/* Of its latest tick. */
	uint64_t latest_ip;
	uint64_t latest_end_ns; /* by its CPU clock */
	uint64_t latest_took_ns;

	uint64_t halted_at_ns; /* by its CPU clock; for the thread that halts the agent alone */

	uint64_t registers[REG_RSP]; /* the general ones, which the handler has displaced */

	void *(*start)(void *);
	void *start_argument;
};

/** NULL in a thread that the agent does not know. */
extern _Thread_local struct pm_thread *pm_this_thread __attribute__((tls_model("initial-exec")));

/** For a thread that is about to start. NULL when there are too many. */
struct pm_thread *pm_thread_take(void);
/** Makes it the calling thread's, and starts its timers if there is a session. */
void pm_thread_enter(struct pm_thread *thread, const void *stack_end, bool is_first_of_program);
/** For one that was never entered. */
void pm_thread_give_back(struct pm_thread *thread);
/** False if it is not the calling thread's. */
bool pm_thread_leave(struct pm_thread *thread);
/** pm_this_thread, or NULL if the program has put a thread pointer of its own in place. */
struct pm_thread *pm_thread_find(void);
/** As the system call sigaltstack(), but it keeps our stack out of sight. */
long pm_thread_set_signal_stack(const stack_t *stack, stack_t *out_old);

size_t pm_threads_count(void);
/* These wait for the ticks that are under way. */
void pm_threads_start_timers(void);
void pm_threads_stop_timers(void);
/** After a halt: gives the other threads time to return from their last ticks. */
void pm_threads_await_return(uint64_t deadline_ns);
/** In the child of a fork, which has only the calling thread and no timer. */
void pm_threads_forget_others(void);

#endif
