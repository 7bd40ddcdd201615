/* Which of a recording's events and records tell when its threads waited, and where. */
#ifndef PM_PERFDATA_WAIT_SOURCES_H
#define PM_PERFDATA_WAIT_SOURCES_H

#include "perfdata/header.h"

/*
 * `record --wall` writes switch records, and two things of its own:
 *
 * - Samples of this event hold the stacks of waits. The kernel takes one just before a thread's
 *   switch out. One with PM_MISC_SWITCH_OUT was read from /proc while the thread was blocked; with
 *   an address of 0, it shows only that.
 * - A SWITCH of thread 0, which is no real one, says that tracing starts (in) or stops (out).
 */
#define PM_WAIT_STACKS_EVENT "wait-stacks"

enum pm_wait_timing {
	PM_TIMING_NONE,
	PM_TIMING_SWITCHES,    /* SWITCH or SWITCH_CPU_WIDE records */
	PM_TIMING_PERIODS,     /* each sample of the stacks' event has a length: `perf --off-cpu` */
	PM_TIMING_NEXT_THREAD, /* sched:sched_switch on every CPU, which names who comes next */
	PM_TIMING_NEXT_SAMPLE, /* simpleperf without switch records: the next sample ends a wait */
};

struct pm_wait_sources {
	enum pm_wait_timing timing;
	const struct pm_event *stacks; /* of the waits; may be NULL */
	const struct pm_event *cpu;    /* whose samples show what ran; may be NULL */
	bool is_for_wall_time;	       /* it comes from `record --wall` */
};

struct pm_wait_sources pm_wait_sources_of(const struct pm_header *header);
/** Whether @event is the one for CPU time, or its twin on another type of core. */
bool pm_wait_sources_is_cpu(const struct pm_wait_sources *sources, const struct pm_event *event);
/** The CPU time between two samples of that event; 0 if it is not known. */
uint64_t pm_wait_sources_interval_ns(const struct pm_wait_sources *sources);
/** Whether some waits lack a stack by design, so that those with one stand for them. */
bool pm_wait_sources_are_sampled(const struct pm_wait_sources *sources);

struct pm_sched_switch {
	int32_t next_tid;
	bool is_preemption;
};

/** Reads a sample of sched:sched_switch. False unless it has the usual layout. */
bool pm_sched_switch_decode(const struct pm_record *record, struct pm_sched_switch *out);

#endif
