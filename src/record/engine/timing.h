/*
 * Estimates how long a thread will take over the instructions of a burst. It models a processor
 * that starts instructions in order, runs each once its sources are ready, and gets at most a fixed
 * number of them ahead of the oldest unfinished one. All times are in slots from the tick.
 */
#ifndef PM_RECORD_ENGINE_TIMING_H
#define PM_RECORD_ENGINE_TIMING_H

#include "record/engine/burst.h"

#define PM_REORDERED_INSTRUCTIONS 256
#define PM_TRACKED_STORES 64
#define PM_LOAD_SLOTS (4 * PM_SLOTS_PER_CYCLE)
#define PM_FORWARDING_SLOTS (2 * PM_SLOTS_PER_CYCLE)
/* Fetching goes on elsewhere, which costs about half a cycle. */
#define PM_TAKEN_BRANCH_SLOTS 2
/* Each division keeps the next one waiting. */
#define PM_DIVIDER_SLOTS (4 * PM_SLOTS_PER_CYCLE)
#define PM_MISPREDICTION_SLOTS (16 * PM_SLOTS_PER_CYCLE)
/* The pipeline is empty, and the kernel has displaced the predictions of returns. */
#define PM_AFTER_KERNEL_SLOTS (48 * PM_SLOTS_PER_CYCLE)
/* A clock is read between fences, which let nothing overlap with it. */
#define PM_AFTER_CLOCK_SLOTS (32 * PM_SLOTS_PER_CYCLE)

/** All zeros is the moment of the tick. */
struct pm_timing {
	uint32_t started;	/* when the latest instruction started */
	uint32_t finished;	/* when it and all before it were done */
	uint32_t latest_result; /* when it alone was done */
	uint32_t divider_free;
	uint32_t count;
	uint32_t ready[PM_X86_RESOURCE_COUNT];
	uint32_t finished_lately[PM_REORDERED_INSTRUCTIONS];
	struct pm_tracked_store {
		uint32_t word; /* its address divided by 8 */
		uint32_t ready;
	} stores[PM_TRACKED_STORES];
};

/** @vaddr is that of the memory operand, if any, and @miss_slots what it takes beyond a hit. */
static inline void pm_timing_add(struct pm_timing *timing,
				 const struct pm_x86_instruction *instruction, uint64_t vaddr,
				 uint32_t miss_slots)
{
	const struct pm_x86_timing *needs = &instruction->timing;
	uint32_t *ready = timing->ready;
	uint32_t *oldest = &timing->finished_lately[timing->count++ % PM_REORDERED_INSTRUCTIONS];
	struct pm_tracked_store *store = &timing->stores[vaddr / 8 % PM_TRACKED_STORES];
	uint32_t now = timing->started = PM_MAX(timing->started + 1, *oldest);
	if (needs->loads) {
		now = PM_MAX(now, ready[instruction->address.base]);
		now = PM_MAX(now, ready[instruction->address.index]) + PM_LOAD_SLOTS + miss_slots;
		if (store->word == (uint32_t)(vaddr / 8))
			now = PM_MAX(now, store->ready + PM_FORWARDING_SLOTS);
	}
	for (size_t i = 0; i < PM_COUNTOF(needs->sources); i++)
		now = PM_MAX(now, ready[needs->sources[i]]);
	if (PM_UNLIKELY(needs->cycles == PM_X86_DIVISION_CYCLES)) {
		now = PM_MAX(now, timing->divider_free);
		timing->divider_free = now + PM_DIVIDER_SLOTS;
	}
	now += needs->cycles * PM_SLOTS_PER_CYCLE;
	timing->latest_result = ready[needs->destinations[0]] = ready[needs->destinations[1]] = now;
	if (needs->stores)
		*store = (struct pm_tracked_store){ (uint32_t)(vaddr / 8), now };
	/* Nothing waits for a store that misses, until the queues behind it are full. */
	now += needs->loads ? 0 : miss_slots;
	*oldest = timing->finished = PM_MAX(timing->finished, now);
}

/** After a branch. Nothing starts until a mispredicted one is done, and the pipeline refilled. */
static inline void pm_timing_resolve(struct pm_timing *timing, bool is_mispredicted)
{
	uint32_t refilled =
		(timing->latest_result + PM_MISPREDICTION_SLOTS) & -(uint32_t)is_mispredicted;
	timing->started = PM_MAX(timing->started, refilled);
}

/** For work that nothing else overlaps with. */
static inline void pm_timing_stall(struct pm_timing *timing, uint32_t slots)
{
	timing->started = timing->finished += slots;
}

#endif
