/*
 * The recorder's own part of `record --wall`: it marks when tracing starts and stops, limits the
 * rate of stacks, and fetches those of long waits that the kernel did not take.
 * perfdata/wait_sources.h describes the records.
 */
#ifndef PM_RECORD_WAITS_WATCH_H
#define PM_RECORD_WAITS_WATCH_H

#include "os/kernel.h"
#include "perfdata/sections.h"
#include "record/events/plan.h"
#include "record/waits/gate.h"

/** Start from { PLAN, COUNTERS }. Without `wait_stacks` in the plan, every call does nothing. */
struct pm_wait_watch {
	const struct pm_plan *plan;
	struct pm_counter_set *counters;
	struct pm_packer records; /* for the caller to take, as if a ring had held them */

	bool is_tracing;
	struct pm_gate gate;
	PM_VECTOR(struct pm_watched_thread) threads; /* seen since the last look, or still due */
	struct pm_map places;			     /* in `threads`, plus one, by thread id */
	size_t looks;
};

/** Call it once the events are on. @threads are those that are there already; -1 is all. */
struct pm_error *pm_wait_watch_start(struct pm_wait_watch *watch, const struct pm_id_list *threads);
void pm_wait_watch_stop(struct pm_wait_watch *watch);
/** Learns from @records, which are whole and as the file holds them, and looks at what is due. */
struct pm_error *pm_wait_watch_follow(struct pm_wait_watch *watch, const struct pm_buffer *records);
/** Works the gate, and returns when to call again, on the monotonic clock. */
uint64_t pm_wait_watch_tick(struct pm_wait_watch *watch);
void pm_wait_watch_fini(struct pm_wait_watch *watch);

#endif
