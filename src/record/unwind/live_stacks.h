/*
 * Unwinding while recording. It follows the processes' mappings as a reader would, and gives each
 * sample a whole call chain in place of its registers and its copy of the stack.
 */
#ifndef PM_RECORD_UNWIND_LIVE_STACKS_H
#define PM_RECORD_UNWIND_LIVE_STACKS_H

#include "record/events/counters.h"
#include "record/events/plan.h"

struct pm_live_stacks;

/**
 * Takes over the rings of @counters, in which the events of @plan are open, until it is closed.
 * Leaves *@out alone if none of those events unwinds.
 */
struct pm_error *pm_live_stacks_open(const struct pm_plan *plan, bool copies_files,
				     struct pm_counter_set *counters, struct pm_live_stacks **out);
void pm_live_stacks_close(struct pm_live_stacks *live);
PM_DEFINE_AUTO(pm_live_stacks, pm_live_stacks_close)

/** Learns from @records that the recorder made of a process which was running already. */
struct pm_error *pm_live_stacks_learn(struct pm_live_stacks *live, const struct pm_buffer *records);
/** Takes the recorder's own @records of this moment, as if a ring had held them. */
void pm_live_stacks_add(struct pm_live_stacks *live, const struct pm_buffer *records);
/** Readable when there are records to take. */
int pm_live_stacks_descriptor(const struct pm_live_stacks *live);
/**
 * Appends records as the file holds them, in time order. The newest wait, unless @is_last. Where
 * there are no rings, it unwinds the records of agents instead, which it finds in @out.
 */
struct pm_error *pm_live_stacks_take(struct pm_live_stacks *live, bool is_last,
				     struct pm_buffer *out);

/** Whether the records so far are much larger than they would be with frame-pointer chains. */
bool pm_live_stacks_are_bulky(const struct pm_live_stacks *live);
void pm_live_stacks_report(const struct pm_live_stacks *live, struct pm_notes *notes);

#endif
