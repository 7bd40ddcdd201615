/* Where bursts, from agents or from outside, become sample records and are counted. Any thread. */
#ifndef PM_RECORD_BURSTS_OUTBOX_H
#define PM_RECORD_BURSTS_OUTBOX_H

#include "record/bursts/ledger.h"
#include "record/bursts/tick_stack.h"

#include <pthread.h>

#define PM_OPEN_TICKS 64

struct pm_burst_counts {
	struct pm_burst_totals facts;
	uint64_t branches;
	uint64_t took_ns;
};

struct pm_burst_sample {
	pid_t pid;
	pid_t tid;
	int cpu;
	uint64_t time_ns; /* by the recording's clock */
	uint64_t period;
	uint64_t start_vaddr;
	uint64_t took_ns;
	bool is_from_agent;
	bool is_in_step; /* see PM_FACT_IN_STEP_BURSTS */
	bool is_made_up; /* it makes up for the rest of a window that the kernel cut short */
	const struct pm_burst_part *burst;
};

/** A tick whose burst has more parts to come. One sample will get all of its time. */
struct pm_open_tick {
	struct pm_record_stamp stamp;
	uint64_t period; /* of the parts so far; 0 when no tick is open */
	struct pm_tick_stack stack;
};

struct pm_outbox {
	/* Constant: how the recording lays out a sample. */
	struct perf_event_attr attr;
	uint64_t event_id;

	pthread_mutex_t lock;
	struct pm_packer records;
	uint64_t taken_at_ns; /* no later sample may have an earlier time */
	struct pm_ledger ledger;
	uint64_t branches;
	uint64_t took_ns;
	struct pm_open_tick ticks[PM_OPEN_TICKS]; /* by thread id */
	pid_t known_tids[PM_OPEN_TICKS];	  /* likewise: threads that have had a sample */
};

void pm_outbox_add(struct pm_outbox *outbox, const struct pm_burst_sample *sample);
/** A sample of time alone. Its tick is still to be counted as a miss. */
void pm_outbox_add_without_burst(struct pm_outbox *outbox, const struct pm_burst_sample *sample);
void pm_outbox_miss(struct pm_outbox *outbox, enum pm_miss miss, uint64_t count);
/** Counts programs or threads that are not sampled, or no longer. */
void pm_outbox_gap(struct pm_outbox *outbox, enum pm_gap gap, uint64_t count);
void pm_outbox_add_user_time(struct pm_outbox *outbox, uint64_t user_ns);
void pm_outbox_take_records(struct pm_outbox *outbox, struct pm_buffer *out);
/** Of the records that were taken since the last call. */
struct pm_burst_counts pm_outbox_take_counts(struct pm_outbox *outbox);

#endif
