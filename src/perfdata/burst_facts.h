/*
 * How look-ahead went, as the recorder stores it among the samples. A *fact* is a numbered amount,
 * so that the facts of any part of a recording, or of many recordings, simply add up.
 * docs/recordings.md has the format.
 */
#ifndef PM_PERFDATA_BURST_FACTS_H
#define PM_PERFDATA_BURST_FACTS_H

#include "perfdata/sections.h"

/* In the CPU's capabilities: the recorder stores facts. */
#define PM_BURST_FACTS_CAPABILITY "burst_facts"

/* All numbers here are in files: add new ones at the end of a list, and never reuse one. */

/** Why a burst ended before its window was over. */
enum pm_cut {
	PM_CUT_AT_SYSTEM_CALL,
	PM_CUT_AT_ABSENT_PAGE,
	PM_CUT_AT_REFUSED_INSTRUCTION,
	PM_CUT_AT_FAULT,
	PM_CUT_AT_LIMIT,
	PM_CUT_AT_UNKNOWN_VALUE,
	PM_CUT_COUNT,
};

/** Why a tick gave no sample. */
enum pm_miss {
	PM_MISS_NOT_IN_USER_CODE,
	PM_MISS_OVER_BUDGET, /* a later burst stands for it */
	PM_MISS_SIBLING_WAITS,
	PM_MISS_FORBIDDEN,
	PM_MISS_NOT_64_BIT,
	PM_MISS_SANDBOX_FAILED,
	PM_MISS_OUTBOX_FULL,
	PM_MISS_AGENT_BUSY,
	PM_MISS_USES_PTRACE,
	PM_MISS_COUNT,
};

/** Why a program or a thread was not sampled, or not to its end. */
enum pm_gap {
	PM_GAP_NO_AGENT,
	PM_GAP_AGENT_FAILED,
	PM_GAP_FILTERED,
	PM_GAP_TAKEN_OVER,
	PM_GAP_THREAD,
	PM_GAP_COUNT,
};

enum pm_fact {
	PM_FACT_SAMPLES,
	PM_FACT_AGENT_BURSTS, /* one for each tick, however many samples it gave */
	PM_FACT_OUTSIDE_BURSTS,
	PM_FACT_MADE_UP_BURSTS,
	PM_FACT_COMPLETE_BURSTS, /* without the made-up ones, as are the cut ones below */
	PM_FACT_COVERED_SLOTS,
	PM_FACT_MADE_UP_SLOTS,	/* with the address at which they were cut off */
	PM_FACT_SAMPLED_NS,	/* what the ticks stand for, and what their bursts took */
	PM_FACT_USER_NS,	/* the least user time that the target is known to have used */
	PM_FACT_OLD_BURSTS,	/* counted by the reader, where the recorder stored no facts */
	PM_FACT_IN_STEP_BURSTS, /* at the kernel's own ticks, in the first few that a thread ran for
				 */
	/* Each of these starts a list. */
	PM_FACT_CUT_BURSTS = 16, /* by enum pm_cut */
	PM_FACT_CUT_SLOTS = 32,	 /* the same, with the address at which the thread went on */
	PM_FACT_MISSES = 48,	 /* by enum pm_miss */
	PM_FACT_GAPS = 80,	 /* by enum pm_gap */
	PM_FACT_COUNT = 96,
};

struct pm_burst_fact {
	uint32_t number; /* below PM_FACT_COUNT */
	uint64_t vaddr;	 /* 0 for none */
	uint64_t amount;
};

/** Appends the body of an AUX record. */
void pm_pack_burst_fact(struct pm_packer *out, struct pm_burst_fact fact);
/** False for any other record, and for a fact that only a later version knows. */
bool pm_record_burst_fact(const struct pm_record *record, struct pm_burst_fact *out);

enum pm_branch_origin {
	PM_BRANCHES_FROM_HARDWARE,
	PM_BRANCHES_FROM_OLD_LOOK_AHEAD, /* bursts of a fixed length, and no facts */
	PM_BRANCHES_FROM_LOOK_AHEAD,
};

enum pm_branch_origin pm_branch_origin_of(const struct pm_header *header);
/** How often a sample's branches count: once, but for ticks that the old look-ahead skipped. */
uint64_t pm_burst_weight(enum pm_branch_origin origin, const struct pm_event *event,
			 uint64_t period);

#endif
