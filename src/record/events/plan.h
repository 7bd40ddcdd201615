/* Turns options into the events to open, falling back to what this machine and user allow. */
#ifndef PM_RECORD_EVENTS_PLAN_H
#define PM_RECORD_EVENTS_PLAN_H

#include "record/events/options.h"
#include "record/events/pmus.h"

/* The registers that unwinding needs, in perf's numbering. */
#if defined(__x86_64__)
#define PM_UNWIND_REGISTERS UINT64_C(0xff0fff)
#elif defined(__i386__)
#define PM_UNWIND_REGISTERS UINT64_C(0xfff)
#elif defined(__aarch64__)
#define PM_UNWIND_REGISTERS UINT64_C(0x1ffffffff)
#elif defined(__arm__)
#define PM_UNWIND_REGISTERS UINT64_C(0xffff)
#elif defined(__riscv)
#define PM_UNWIND_REGISTERS UINT64_C(0xffffffff)
#else
#define PM_UNWIND_REGISTERS UINT64_C(0)
#endif

struct pm_planned_event {
	const char *name;
	const char *tracepoint; /* "group:event", or NULL */
	const char *problem;	/* why an optional event is left out, else NULL */
	bool joins_group;	/* of the event before it */
	const char *filter;
	const char *cgroup_path;
	struct perf_event_attr attr; /* as the recording describes it */
	struct pm_encodings encodings;
	struct pm_buffer ids; /* 64 bits for each descriptor, once they are open */
};

struct pm_plan {
	PM_VECTOR(struct pm_planned_event) events; /* in the options' order */
	struct pm_planned_event *first; /* without a `problem`; it reports tasks and mappings too */
	const struct pm_planned_event *wait_stacks; /* of `record --wall`, or NULL */
	bool looks_ahead; /* the first event's samples are computed, not the kernel's */
	/* Why perf events are denied, and the remedy; else NULL. Agents then do all the work. */
	const char *perf_refusal;
	uint32_t burst_length;
	bool always_stops;
	bool limits_overhead; /* look-ahead may skip ticks, which are of a timer */
	bool starts_on_exec;
	bool is_system_wide;
	const char *cpus;
	/*
	 * The first event is off at some time or place, and would miss mappings that samples need.
	 * A tracker, which is an event that counts nothing, reports them instead.
	 */
	bool has_tracker;
	struct pm_arena arena;
};

/** With @is_dry_run, an event that this machine cannot open stays in, with a warning. */
struct pm_error *pm_plan_init(struct pm_plan *plan, const struct pm_recorder_options *options,
			      bool is_dry_run);
void pm_plan_fini(struct pm_plan *plan);

/** Appends a line for each event: its name, then its attributes as NAME=VALUE. */
void pm_plan_describe(const struct pm_plan *plan, const struct pm_recorder_options *options,
		      struct pm_buffer *out);
/** Advice such as "raise -F", with the flag that sets the rate of this plan. */
const char *pm_plan_how_to_sample(const struct pm_plan *plan, bool more_often);

#endif
