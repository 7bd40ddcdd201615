/*
 * A *burst* is the branches that a thread is about to take, from a tick until its *window* is over.
 *
 * Ticks fall evenly in time. If each burst had a fixed number of branches, slow code would seem to
 * run more often than it does. So a burst covers a fixed stretch of the time that the thread would
 * really take, as engine/timing.h estimates it. Every branch then has the same chance to be in one,
 * and whoever counts the samples gets the right proportions.
 *
 * A burst is handed out in *parts*, each of which becomes one sample.
 */
#ifndef PM_RECORD_ENGINE_BURST_H
#define PM_RECORD_ENGINE_BURST_H

#include "arch/x86_instruction.h"
#include "record/events/options.h"

#define PM_PAGE_BYTES 4096
#define PM_MAX_BURST_PAGES 1024
#define PM_MAX_BURST_FRAMES 127
/* Enough for the x87, SSE, AVX and AVX-512 parts of an XSAVE area. */
#define PM_XSAVE_BYTES 2688
/* No program's addresses come near this one, so an access relative to it is known by that. */
#define PM_UNKNOWN_SEGMENT_BASE (UINT64_C(1) << 62)

/* Windows are measured in *slots*. A processor starts one instruction in each. */
#define PM_SLOTS_PER_CYCLE 4
/* A tight loop takes so many for a taken branch, and fills a part. Most code takes about 20. */
#define PM_SLOTS_PER_BRANCH UINT64_C(8)
/* The most ticks that one burst can stand for. */
#define PM_MAX_WINDOW_TICKS 64

/** A thread's registers. */
struct pm_thread_state {
	_Alignas(64) uint8_t xsave[PM_XSAVE_BYTES];
	uint64_t general[PM_X86_REGISTER_COUNT];
	uint64_t ip;
	uint64_t flags;
	uint64_t fs_base;
	uint64_t gs_base;
};

struct pm_burst_request {
	struct pm_thread_state state;
	uint64_t window_slots; /* 0 for a burst of exactly one part */
	uint32_t length;       /* the most branches in a part */
	uint32_t page_limit;   /* at most PM_MAX_BURST_PAGES */
	bool wants_frames;
	/* Its tick was meant for user code. If the kernel held that up, the window is empty. */
	bool is_for_user_time;
};

enum pm_burst_end {
	PM_BURST_GOES_ON, /* in another part */
	PM_BURST_COMPLETE,
	PM_BURST_AT_SYSTEM_CALL,
	PM_BURST_AT_ABSENT_PAGE, /* which could block the thread */
	PM_BURST_AT_REFUSED_INSTRUCTION,
	PM_BURST_AT_FAULT,	   /* unreadable memory, a division by zero... */
	PM_BURST_AT_LIMIT,	   /* of pages or instructions */
	PM_BURST_AT_UNKNOWN_VALUE, /* the base of a segment */
	PM_BURST_END_COUNT,
};

struct pm_burst_branch {
	uint64_t from_vaddr : 60;
	uint64_t type : 4; /* PERF_BR_COND and the like */
	uint64_t to_vaddr;
};

struct pm_burst_summary {
	uint32_t end; /* enum pm_burst_end */
	uint16_t branch_count;
	uint16_t frame_count;
	uint64_t spent_slots; /* of the window, in this part */
	uint64_t left_slots;
	/* After an early end, where the thread will go on: behind a system call, or at a fault. */
	uint64_t resume_vaddr;
};

/** A part starts with the last branch of the one before, so that no range between two is lost. */
struct pm_burst_part {
	struct pm_burst_summary summary;
	uint64_t frames[PM_MAX_BURST_FRAMES]; /* the last branch's target, then return addresses */
	struct pm_burst_branch branches[PM_MAX_BURST_LENGTH]; /* oldest first */
};

/** The window of a tick that stands for @period, where ticks are meant to come every @interval. */
static inline uint64_t pm_burst_window(uint32_t length, uint64_t period, uint64_t interval)
{
	uint64_t usual = length * PM_SLOTS_PER_BRANCH;
	period = PM_MIN(period, pm_saturating_multiply(interval, PM_MAX_WINDOW_TICKS));
	return PM_MAX(pm_saturating_multiply(usual, period) / interval, 1);
}

/** Takes a part's share off the period of its tick. The last part gets all that is left. */
static inline uint64_t pm_burst_take_period(const struct pm_burst_summary *part, uint64_t *period)
{
	uint64_t share = *period;
	if (part->end == PM_BURST_GOES_ON && part->left_slots)
		share = pm_saturating_multiply(share, part->spent_slots) /
			(part->spent_slots + part->left_slots);
	*period -= share;
	return PM_MAX(share, 1);
}

#endif
