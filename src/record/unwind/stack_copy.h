/*
 * For an event whose stacks are unwound while recording, the kernel adds the registers and a copy
 * of the stack's top to each sample. This says how much it copies, and where that lies.
 */
#ifndef PM_RECORD_UNWIND_STACK_COPY_H
#define PM_RECORD_UNWIND_STACK_COPY_H

#include "perfdata/unwound_chain.h"
#include "record/events/plan.h"

/** Marks the events of @plan whose stacks are to be unwound, if that can be done here. */
void pm_stack_copy_plan(struct pm_plan *plan, const struct pm_recorder_options *options);

static inline bool pm_event_unwinds(const struct pm_planned_event *event)
{
	return event->attr.sample_max_stack == PM_UNWOUND_MAX_STACK;
}

/** The size of each CPU's ring that suits the events of @plan; 0 if none of them is unwound. */
size_t pm_stack_copy_ring_bytes(const struct pm_plan *plan);
/** Turns @attr, as the file states it, into what the kernel is asked for. */
void pm_stack_copy_ask(struct perf_event_attr *attr, size_t ring_bytes);

/** Offsets in a sample's record. */
struct pm_stack_copy_place {
	size_t registers_at;
	size_t stack_at;
	size_t end;
};

/** @sample was decoded from @record, which has a call chain, registers and a stack. */
struct pm_stack_copy_place pm_stack_copy_place(const struct pm_record *record,
					       const struct pm_sample *sample);

#endif
