/* Turns options into the events to open, falling back to what this machine and user allow. */
#ifndef PM_RECORD_PLAN_H
#define PM_RECORD_PLAN_H

#include "base/arena.h"
#include "record/kernel.h"
#include "record/options.h"

/* The oldest attr that has every field we set, so that old readers take the file. */
#define PM_RECORDED_ATTR_SIZE PERF_ATTR_SIZE_VER5

struct pm_planned_event {
	const char *name;
	const char *tracepoint; /* "group:event", or NULL */
	const char *problem;	/* why an optional event is left out, else NULL */
	bool joins_group;	/* of the event before it */
	struct perf_event_attr attr;
	struct pm_buffer ids; /* 64 bits for each descriptor, once they are open */
	uint64_t samples;
};

struct pm_plan {
	/* In the options' order. The first one without a problem also reports tasks and mappings.
	 */
	PM_VECTOR(struct pm_planned_event) events;
	struct pm_planned_event *first;
	bool looks_ahead; /* the first event's samples are computed, not the kernel's */
	uint32_t burst_length;
	bool always_stops;
	bool limits_overhead; /* look-ahead may skip ticks, which are of a timer */
	bool starts_on_exec;
	struct pm_arena arena;
};

/** With @is_dry_run, an event that this machine cannot open stays in, with a warning. */
struct pm_error *pm_plan_init(struct pm_plan *plan, const struct pm_recorder_options *options,
			      bool is_dry_run);
void pm_plan_fini(struct pm_plan *plan);

/** Appends a line for each event: its name, then its attributes as NAME=VALUE. */
void pm_plan_describe(const struct pm_plan *plan, const struct pm_recorder_options *options,
		      struct pm_buffer *out);
/** Why perf_event_open(2) gave @number for @attr, and what to do about it. */
struct pm_error *pm_plan_explain(const struct perf_event_attr *attr, int number);

#endif
