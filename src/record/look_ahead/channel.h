/*
 * The memory that the recorder shares with a sandbox, and all that a sandbox has. The two take
 * turns. The recorder trusts nothing that it reads here.
 */
#ifndef PM_RECORD_LOOK_AHEAD_CHANNEL_H
#define PM_RECORD_LOOK_AHEAD_CHANNEL_H

#include "record/engine/burst.h"

enum pm_turn {
	PM_TURN_SANDBOX,	/* to start up, to run a burst, or to go on with one */
	PM_TURN_RECORDER_FETCH, /* to add the page at `wanted_vaddr`, if it can be read */
	PM_TURN_RECORDER_DONE,	/* a part is ready, or the sandbox itself */
};

struct pm_channel {
	uint32_t turn; /* a futex */
	int32_t recorder_pid;
	char version[32]; /* of the recorder */
	bool continues;	  /* the next part is of the same burst */
	enum pm_burst_end fetch_failure;
	uint64_t below_vdso_bytes; /* where the wanted page is, if it is one of clock_pages.h */
	uint32_t page_count;
	uint64_t wanted_vaddr;
	struct pm_burst_request request;
	struct pm_burst_part burst;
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
