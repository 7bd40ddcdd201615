/*
 * A *lane* is all that one tick needs: a stack, an engine and a ring. A thread takes a free one for
 * the length of its tick, so a process has as many as it ever had ticks at the same moment.
 */
#ifndef PM_RECORD_AGENT_LANE_H
#define PM_RECORD_AGENT_LANE_H

#include "record/agent/maps.h"
#include "record/agent/memory.h"
#include "record/engine/engine.h"

#define PM_LANE_STACK_BYTES (128 * PM_KIB)

/** Only the pages that are used take memory, and plain samples use no engine. */
struct pm_lane {
	_Alignas(PM_PAGE_BYTES) uint8_t stack[PM_LANE_STACK_BYTES];
	void *recovery[5]; /* for __builtin_setjmp() */
	volatile bool can_recover;
	volatile bool
		must_stop; /* a fault signal waits for the program, so no fault can be caught */
	bool has_engine;
	size_t index;
	struct pm_ring_writer writer;
	struct pm_agent_message header; /* of this tick's messages */
	struct pm_stack_copy {
		uint64_t vaddr;
		uint8_t *bytes;
		size_t capacity;
		volatile size_t size; /* so far, also after a fault */
	} stack_copy;
	struct pm_burst_request request;
	struct pm_burst_part part;
	struct pm_own_memory memory;
	struct pm_sent_maps maps;
	struct pm_engine engine;
};

/** NULL when all are busy, or none can be made. */
struct pm_lane *pm_lane_take(void);
/** Makes sure that it has a ring, and an engine if the session needs one. */
bool pm_lane_prepare(struct pm_lane *lane);
void pm_lane_release(struct pm_lane *lane);
/** Counts a tick that got no lane, or could not be taken. The next one that can tells the recorder.
 */
void pm_lanes_count_busy_tick(void);
/** Unmaps those that are not in use. */
void pm_lanes_free(void);
/** In the child of a fork, which inherits none. */
void pm_lanes_forget(void);

#endif
