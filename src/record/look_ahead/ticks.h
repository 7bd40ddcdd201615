/*
 * The ticks of one CPU, and what became of each one's thread since. Any thread may use them.
 *
 * Ticks come only from user code, and the worker runs on the same CPU: waking it takes the CPU from
 * the thread where it ticked. The switch records in the ring show whether that can have happened.
 */
#ifndef PM_RECORD_LOOK_AHEAD_TICKS_H
#define PM_RECORD_LOOK_AHEAD_TICKS_H

#include "arch/x86_instruction.h"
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
	bool is_64_bit;
	uint64_t general[PM_X86_REGISTER_COUNT];
	uint64_t ip;
	uint64_t flags;
	/* These belong to the ticks' lock. */
	enum pm_tick_state state;
	struct pm_tick *next_taken;
};

struct pm_ticks {
	/* Set by the caller. */
	struct pm_ring *ring;
	bool has_periods; /* the event is sampled by frequency */
	pthread_mutex_t lock;

	struct pm_tick waiting[PM_MAX_WAITING_TICKS];
	size_t count;
	struct pm_tick *taken;
	uint64_t overflows;
	uint16_t late_history; /* a bit for each recent tick whose thread had run on */
	struct pm_buffer records;
};

/** The event that ticks, given the one that the recording describes. */
struct perf_event_attr pm_ticks_attr(const struct perf_event_attr *recorded);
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
