/*
 * The timers of one thread. They count its CPU time, and their signal arrives only on the way back
 * to user space, so it breaks no system call.
 *
 * A POSIX timer needs no privilege, but fires only at the kernel's own ticks, 100 to 1,000 times a
 * second. A program that works at a fixed pace can be in step with those. A perf event is exact,
 * but makes each context switch dearer. So where perf events are allowed, they give the first tick
 * of a program, the rates above the kernel's, and the ticks of threads that seldom switch.
 */
#ifndef PM_RECORD_AGENT_TIMERS_H
#define PM_RECORD_AGENT_TIMERS_H

#include "base/macros.h"

#include <signal.h>

/** Start from { .tid = TID }. The caller keeps two threads from using it at once. */
struct pm_timers {
	int32_t tid;
	int posix_timers[2]; /* for ticks and for the kernel's time: an id plus 1, or 0 */
	void *perf_page;     /* keeps the event alive without a descriptor that the program sees */
	bool lacks_perf;
	bool is_first_tick;
	uint64_t first_ns;     /* of CPU time from the start to the first tick */
	uint64_t first_set_ns; /* the thread's clock at that start */
	uint64_t switches;     /* its context switches, when they were last counted */
	uint64_t counted_at_ns;
};

/** With @is_exact it must be the calling thread's, with the tick's signal blocked. */
bool pm_timers_start(struct pm_timers *timers, bool is_exact);
/** Adds ticks of another kind, which fall into system calls and page faults too. */
void pm_timers_watch_kernel(struct pm_timers *timers);
bool pm_tick_watches_kernel(const siginfo_t *tick);
/** Sets up the next tick. Returns the CPU time that this one stands for, which may be 0. */
uint64_t pm_timers_take_tick(struct pm_timers *timers, const siginfo_t *tick);
/**
 * Without perf events a tick can only fall on one of the kernel's. A busy kernel also starts tasks
 * on those, so a thread's first ticks may always find it at the same age. For the calling thread.
 */
bool pm_timers_may_be_in_step(const struct pm_timers *timers);
/** How long their thread has run, which need not be the calling one. */
uint64_t pm_timers_running_ns(const struct pm_timers *timers);
void pm_timers_stop(struct pm_timers *timers);

#endif
