/* Keeps the facts of perfdata/burst_facts.h, and writes their records. One thread at a time. */
#ifndef PM_RECORD_BURSTS_LEDGER_H
#define PM_RECORD_BURSTS_LEDGER_H

#include "perfdata/burst_verdict.h"
#include "record/synthesize/task_records.h"

/** All zeros is an empty one. Facts wait in it, so that one record holds those of many bursts. */
struct pm_ledger {
	struct pm_burst_totals written;
	struct pm_burst_totals of_all; /* waiting facts that concern no thread in particular */
	struct pm_burst_totals of_thread;
	struct pm_record_stamp thread; /* at its latest sample */
};

/** Where records go, and how the recording lays them out. */
struct pm_ledger_output {
	struct pm_packer *records;
	const struct perf_event_attr *attr;
};

/** Makes `of_thread` that of @thread, and first writes what waits there for another. */
void pm_ledger_turn_to(struct pm_ledger *ledger, struct pm_record_stamp thread,
		       struct pm_ledger_output out);
/** Writes a fact about an address of the current thread. */
void pm_ledger_put(struct pm_ledger *ledger, struct pm_burst_fact fact,
		   struct pm_ledger_output out);
/** Writes all that waits. */
void pm_ledger_flush(struct pm_ledger *ledger, uint64_t now_ns, struct pm_ledger_output out);

#endif
