/*
 * The ticks of one CPU, and what became of each one's thread since. Any thread may use them.
 *
 * Ticks come only from user code, and the worker runs on the same CPU: waking it takes the CPU from
 * the thread where it ticked. The switch records in the ring show whether that can have happened.
 */
#ifndef PM_RECORD_LOOK_AHEAD_TICKS_H
#define PM_RECORD_LOOK_AHEAD_TICKS_H

#include "record/events/counters.h"

#include <pthread.h>

#define PM_MAX_WAITING_TICKS 64

enum pm_tick_state {
	PM_TICK_RUNNING,
	PM_TICK_PREEMPTED_AT_ONCE, /* and it has not had this CPU since */
	PM_TICK_RAN_ON,
	PM_TICK_BLOCKED,
};

struct pm_tick {
	pid_t pid;
	pid_t tid;
	uint64_t time_ns;
	uint64_t period;
	uint64_t ip;
	bool is_64_bit;
	uint64_t breakpoint_vaddr; /* 0 unless it comes from a debt: see debts.h */
	/* These belong to the ticks' lock. */
	enum pm_tick_state state;
	struct pm_tick *next_taken;
};

struct pm_ticks {
	/* Set by the caller. */
	struct pm_ring *ring;
	struct perf_event_attr attr; /* from pm_ticks_attr() */
	pthread_mutex_t lock;

	uint64_t sample_count;
	struct pm_tick waiting[PM_MAX_WAITING_TICKS];
	size_t count;
	struct pm_tick *taken;
	uint64_t overflows;
	uint16_t late_history; /* a bit for each recent tick whose thread had run on */
	struct pm_buffer records;
};

/**
 * The event that ticks, given the one that the recording describes. A new process gets its first
 * sample only after a whole period. So for short ones, @is_fine makes a timer fire several times
 * for each tick. Those samples are counted for the CPU, and so carry over from one process to the
 * next.
 */
struct perf_event_attr pm_ticks_attr(const struct perf_event_attr *recorded, bool is_fine);
/** An event that ticks when a thread is about to run the instruction at @vaddr. */
struct perf_event_attr pm_ticks_breakpoint_attr(uint64_t vaddr);
/** Takes the newest tick, and follows it at @out until it is released. False when there is none. */
bool pm_ticks_take(struct pm_ticks *ticks, struct pm_tick *out);
/** The state of a tick that has been taken, as of now. */
enum pm_tick_state pm_ticks_state(struct pm_ticks *ticks, const struct pm_tick *tick);
/** Notes whether one more tick was too late for its thread, and returns whether most lately were
 * not. */
bool pm_ticks_are_prompt(struct pm_ticks *ticks, bool is_late);
/** Returns how many ticks there was no room for since the last call. */
uint64_t pm_ticks_release(struct pm_ticks *ticks, const struct pm_tick *tick);
void pm_ticks_fini(struct pm_ticks *ticks);

#endif
