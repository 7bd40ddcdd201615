/*
 * Records that have left their rings and wait to be unwound. Copies of stacks fill a ring in less
 * time than it can take to open a binary, so a thread that does nothing else empties the rings.
 */
#ifndef PM_RECORD_UNWIND_BACKLOG_H
#define PM_RECORD_UNWIND_BACKLOG_H

#include "perfdata/header.h"
#include "record/events/counters.h"

struct pm_backlog;

struct pm_backlog_batch {
	struct pm_buffer records;
	/*
	 * Each ring was emptied once more after this many bytes. So whatever led to a record before
	 * here, such as the mapping of its code, is in this batch or in an earlier one.
	 */
	size_t settled_size;
	bool is_new;		 /* the rings have been emptied since the last batch */
	uint64_t dropped_stacks; /* copies that there was no room for; their samples are kept */
};

/**
 * @header describes the events as the kernel has them. It and @counters are borrowed. The rings are
 * emptied when they fill, and at least every @round_ms.
 */
struct pm_error *pm_backlog_start(struct pm_counter_set *counters, const struct pm_header *header,
				  int round_ms, struct pm_backlog **out);
/** Readable when a batch should not wait. Take one a few times a second in any case. */
int pm_backlog_descriptor(const struct pm_backlog *backlog);
/** Replaces @batch by the next one, and reuses its memory. */
void pm_backlog_take(struct pm_backlog *backlog, struct pm_backlog_batch *batch);
/** Empties the rings for the last time. One more batch can be taken. */
void pm_backlog_stop(struct pm_backlog *backlog);
void pm_backlog_free(struct pm_backlog *backlog);
PM_DEFINE_AUTO(pm_backlog, pm_backlog_free)

#endif
