/* Where bursts, from agents or from outside, become sample records and are counted. Any thread. */
#ifndef PM_RECORD_BURSTS_OUTBOX_H
#define PM_RECORD_BURSTS_OUTBOX_H

#include "perfdata/sections.h"
#include "record/engine/burst.h"
#include "record/events/kernel.h"

#include <pthread.h>

/* Why a tick gave no sample. */
enum pm_miss {
	PM_MISS_NOT_IN_USER_CODE,
	PM_MISS_OVER_BUDGET,
	PM_MISS_TOO_LATE_FOR_NONSTOP,
	PM_MISS_FORBIDDEN,
	PM_MISS_NOT_64_BIT,
	PM_MISS_SANDBOX_FAILED,
	PM_MISS_OUTBOX_FULL,
	PM_MISS_AGENT_BUSY,
	PM_MISS_COUNT,
};

struct pm_burst_counts {
	uint64_t ends[PM_BURST_END_COUNT];
	uint64_t misses[PM_MISS_COUNT];
	uint64_t nonstop_bursts;
	uint64_t made_up_bursts;
	uint64_t branches;
	uint64_t took_ns;
};

struct pm_outbox {
	/* Constant: how the recording lays out a sample. */
	struct perf_event_attr attr;
	uint64_t event_id;

	pthread_mutex_t lock;
	struct pm_packer records;
	uint64_t taken_at_ns; /* no later sample may have an earlier time */
	struct pm_burst_counts counts;
};

struct pm_burst_sample {
	pid_t pid;
	pid_t tid;
	int cpu;
	uint64_t time_ns; /* by the recording's clock */
	uint64_t period;
	uint64_t start_vaddr;
	uint64_t took_ns;
	bool is_nonstop;
	bool is_made_up; /* it makes up for the rest of a window that the kernel cut short */
	const struct pm_burst_part *burst;
};

void pm_outbox_add(struct pm_outbox *outbox, const struct pm_burst_sample *sample);
void pm_outbox_miss(struct pm_outbox *outbox, enum pm_miss miss, uint64_t count);
void pm_outbox_take_records(struct pm_outbox *outbox, struct pm_buffer *out);
struct pm_burst_counts pm_outbox_take_counts(struct pm_outbox *outbox);

#endif
