/* Records on their way to a worker, with a reference to everything that they point to. */
#ifndef PM_PIPELINE_BATCH_H
#define PM_PIPELINE_BATCH_H

#include "base/activity.h"
#include "base/vector.h"
#include "machine/view.h"
#include "perfdata/block.h"
#include "perfdata/header.h"
#include "perfdata/sample.h"

#define PM_BATCH_ENTRIES 12288

struct pm_batch_entry {
	struct pm_record record;
	struct pm_view *view;
	const struct pm_event *event; /* NULL unless it is a sample */
	bool has_period;	      /* a counter's difference stands in for the record's period */
	uint8_t activity;	      /* enum pm_activity; with one, `record.time_ns` is its end */
	uint64_t period;
	struct pm_words deferred;
};

/** Makes an entry whose `record` is set that of a sample as it was recorded. */
static inline void pm_batch_entry_start(struct pm_batch_entry *entry, struct pm_view *view)
{
	entry->view = view;
	entry->event = entry->record.event;
	entry->has_period = false;
	entry->activity = PM_NO_ACTIVITY;
	entry->deferred = (struct pm_words){ 0 };
}

/** All that the turn decides about a plain sample, which is far less to write than its entry. */
struct pm_batch_draft {
	const uint8_t *bytes;
	struct pm_view *view;
	uint64_t time_ns;
	uint64_t file_off;
	uint32_t file;
	uint32_t index; /* of its entry */
	uint16_t event;
	uint16_t misc;
	uint16_t size;
};

/** A thread clears and fills its batch while it is the sequencer. All zeros is empty. */
struct pm_batch {
	uint64_t number; /* unique, and never 0 while it is in use */
	PM_VECTOR(struct pm_batch_entry) entries;
	PM_VECTOR(struct pm_batch_draft) drafts; /* their entries are blank until it is completed */
	PM_VECTOR(struct pm_block *) blocks;
	PM_VECTOR(struct pm_view *) views;
	size_t record_bytes;
	size_t held_bytes;
};

/** Keeps @block alive as long as the batch's entries. */
static inline struct pm_error *pm_batch_hold(struct pm_batch *batch, struct pm_block *block)
{
	if (block->last_batch == batch->number)
		return NULL;
	PM_TRY(PM_VECTOR_PUSH(&batch->blocks, block));
	pm_block_retain(block)->last_batch = batch->number;
	batch->held_bytes += block->capacity;
	return NULL;
}

/** Room for the next entry. Filling it in place is faster than copying one that was just built. */
static inline struct pm_error *pm_batch_next(struct pm_batch *batch, struct pm_batch_entry **out)
{
	PM_TRY(PM_VECTOR_RESERVE(&batch->entries, batch->entries.count + 1));
	*out = &batch->entries.items[batch->entries.count];
	return NULL;
}

/** @entry is the room from pm_batch_next(), or lies outside the batch. */
static inline struct pm_error *
pm_batch_add(struct pm_batch *batch, const struct pm_batch_entry *entry, struct pm_block *block)
{
	struct pm_view *view = entry->view;
	if (view && view->last_batch != batch->number) {
		PM_TRY(PM_VECTOR_PUSH(&batch->views, view));
		view->references++;
		view->last_batch = batch->number;
	}
	PM_TRY(pm_batch_hold(batch, block));
	batch->record_bytes += entry->record.size;
	struct pm_batch_entry *room;
	PM_TRY(pm_batch_next(batch, &room));
	if (entry != room)
		*room = *entry;
	batch->entries.count++;
	return NULL;
}

/** It has room for a slab, and for the records that waited for that. */
static inline bool pm_batch_is_full(const struct pm_batch *batch)
{
	return batch->entries.count >= PM_BATCH_ENTRIES || batch->record_bytes >= 3 * PM_MIB ||
	       batch->held_bytes >= 64 * PM_MIB;
}

/** Makes room for @count more entries with a draft each. */
struct pm_error *pm_batch_expect_drafts(struct pm_batch *batch, size_t count);
/** Turns the drafts into entries, after the turn. */
void pm_batch_complete(struct pm_batch *batch, const struct pm_header *header);
void pm_batch_clear(struct pm_batch *batch);
void pm_batch_fini(struct pm_batch *batch);

#endif
