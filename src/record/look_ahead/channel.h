/*
 * The memory that the recorder shares with a sandbox, and all that a sandbox has. The two take
 * turns. The recorder trusts nothing that it reads here.
 */
#ifndef PM_RECORD_LOOK_AHEAD_CHANNEL_H
#define PM_RECORD_LOOK_AHEAD_CHANNEL_H

#include "arch/x86_instruction.h"
#include "record/events/options.h"

#define PM_PAGE_BYTES 4096
#define PM_MAX_BURST_PAGES 1024
#define PM_MAX_BURST_FRAMES 127
/* Enough for the x87, SSE, AVX and AVX-512 parts of an XSAVE area. */
#define PM_XSAVE_BYTES 2688

/* No program's addresses come near this one, so an access that is relative to it is known by that.
 */
#define PM_UNKNOWN_SEGMENT_BASE (UINT64_C(1) << 62)

/** A thread's registers. */
struct pm_thread_state {
	_Alignas(64) uint8_t xsave[PM_XSAVE_BYTES];
	uint64_t general[PM_X86_REGISTER_COUNT];
	uint64_t ip;
	uint64_t flags;
	uint64_t fs_base;
	uint64_t gs_base;
	bool lacks_vectors; /* `xsave` has only a default MXCSR */
};

enum pm_burst_end {
	PM_BURST_GOES_ON,
	PM_BURST_COMPLETE,
	PM_BURST_AT_SYSTEM_CALL,
	PM_BURST_AT_REFUSED_INSTRUCTION,
	PM_BURST_AT_FAULT, /* unreadable memory, a division by zero... */
	PM_BURST_AT_LIMIT, /* of pages or instructions */
	/* These two come only from a thread that was not stopped. */
	PM_BURST_AT_UNKNOWN_VALUE,
	PM_BURST_AT_STALE_PAGE,
	PM_BURST_END_COUNT,
};

struct pm_burst_branch {
	uint64_t from_vaddr;
	uint64_t to_vaddr;
	uint64_t type; /* PERF_BR_COND and the like */
};

struct pm_burst {
	uint32_t end; /* enum pm_burst_end */
	uint32_t branch_count;
	uint32_t frame_count;
	uint64_t frames[PM_MAX_BURST_FRAMES]; /* the last branch's target, then return addresses */
	struct pm_burst_branch branches[PM_MAX_BURST_LENGTH]; /* oldest first */
};

struct pm_burst_request {
	struct pm_thread_state state;
	uint32_t length;
	bool wants_frames;
};

enum pm_turn {
	PM_TURN_SANDBOX,	/* to start up, to run a burst, or to go on with one */
	PM_TURN_RECORDER_FETCH, /* to add the page at `wanted_vaddr`, if it can be read */
	PM_TURN_RECORDER_DONE,
};

struct pm_channel {
	uint32_t turn; /* a futex */
	uint32_t page_count;
	uint64_t wanted_vaddr;
	struct pm_burst_request request;
	struct pm_burst burst;
	uint64_t page_vaddrs[PM_MAX_BURST_PAGES];
	uint8_t page_was_used[PM_MAX_BURST_PAGES];
	/* Copies of the target's pages. A burst writes to them, and they are thrown away. */
	_Alignas(PM_PAGE_BYTES) uint8_t pages[PM_MAX_BURST_PAGES][PM_PAGE_BYTES];
};

/** Gives the turn to the other side. */
void pm_channel_pass(struct pm_channel *channel, enum pm_turn turn);
/** Sleeps while it is @turn, for about @timeout_ns at most (0 is no limit). Returns whose it is. */
uint32_t pm_channel_wait(struct pm_channel *channel, enum pm_turn turn, uint64_t timeout_ns);
/** For the sandbox: passes the turn, and returns when it is back. */
void pm_channel_ask(struct pm_channel *channel, enum pm_turn turn);

#endif
