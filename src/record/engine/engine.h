/*
 * Runs a copy of a thread forward and logs the branches that it takes. It works in a signal handler
 * or a sandbox: it allocates nothing, takes no lock and makes no system call.
 */
#ifndef PM_RECORD_ENGINE_ENGINE_H
#define PM_RECORD_ENGINE_ENGINE_H

#include "record/engine/code_cache.h"
#include "record/engine/misses.h"
#include "record/engine/predictor.h"
#include "record/engine/timing.h"

#define PM_RECENT_INSTRUCTIONS 256

/** An instruction that this burst has run, and may run again in a loop. */
struct pm_recent_instruction {
	struct pm_x86_instruction decoded;
	const struct pm_cached_instruction *cached; /* NULL for a common one */
};

/** A call that the burst made and has not returned from. */
struct pm_open_call {
	uint64_t return_vaddr;
	uint64_t slot_vaddr;  /* where that is on the stack */
	uint64_t frame_vaddr; /* the caller's frame pointer */
};

/**
 * The owner gives it zeroed pages, makes `stubs.code` executable, and passes the faults of that
 * code to pm_stubs_skip_fault(). The rest is private.
 */
struct pm_engine {
	struct pm_stubs stubs;
	struct pm_burst_part *part;
	uint64_t running_vaddr;
	uint64_t ip; /* of the next instruction */
	uint64_t segment_bases[3];
	bool goes_down; /* the direction flag */
	bool wants_frames;
	bool has_window;
	uint32_t length;
	uint32_t window_slots;
	uint32_t part_start_slots;
	uint32_t logged_count; /* in `part`, with the calls that its summary leaves out */
	size_t steps_left;     /* instructions, or repeats of one */
	uint64_t frame_vaddr;  /* the frame pointer at the latest branch */
	struct pm_timing timing;
	struct pm_predictor predictor;
	struct pm_misses misses;
	uint32_t recent_code_version;
	uint64_t recent_vaddrs[PM_RECENT_INSTRUCTIONS];
	struct pm_recent_instruction recent[PM_RECENT_INSTRUCTIONS];
	size_t call_count;
	struct pm_open_call calls[PM_MAX_BURST_LENGTH];
	struct pm_shadow shadow;
	struct pm_code_cache cache;
};

/** The `syscall` instruction leaves its return address and its flags in these registers. */
static inline bool pm_returns_from_kernel(const struct pm_thread_state *state)
{
	return state->general[PM_X86_RCX] == state->ip &&
	       (uint16_t)state->general[PM_X86_R11] == (uint16_t)state->flags;
}

/** Each part is written to @part. False on a processor whose registers it does not know. */
bool pm_engine_init(struct pm_engine *engine, struct pm_page_source *memory,
		    struct pm_burst_part *part);
/** Computes the first part of a burst. It leaves the thread's x87 state and MXCSR loaded. */
void pm_engine_start(struct pm_engine *engine, const struct pm_burst_request *request);
/** Computes the next part, after one that ended with PM_BURST_GOES_ON. */
void pm_engine_continue(struct pm_engine *engine);
/** Ends the part that one of those was computing when a read of memory faulted. */
void pm_engine_abandon(struct pm_engine *engine);

#endif
