#include "pipeline/batch.h"

/* Past this many, room is made for a full batch at once, which spares the turn any copying. */
#define FEW_ENTRIES 256

struct pm_error *pm_batch_expect_drafts(struct pm_batch *batch, size_t count)
{
	size_t wanted = batch->entries.count + count;
	if (wanted > FEW_ENTRIES)
		wanted = PM_MAX(wanted, PM_BATCH_ENTRIES + FEW_ENTRIES);
	PM_TRY(PM_VECTOR_RESERVE(&batch->entries, wanted));
	return PM_VECTOR_RESERVE(&batch->drafts, wanted);
}

void pm_batch_complete(struct pm_batch *batch, const struct pm_header *header)
{
	PM_VECTOR_EACH(draft, &batch->drafts) {
		struct pm_batch_entry *entry = &batch->entries.items[draft->index];
		entry->record = (struct pm_record){
			.bytes = draft->bytes,
			.event = header->events.items[draft->event],
			.time_ns = draft->time_ns,
			.position = { .file_off = draft->file_off, .file = draft->file },
			.type = PM_RECORD_SAMPLE,
			.misc = draft->misc,
			.size = draft->size,
			.swap = header->swap,
		};
		pm_batch_entry_start(entry, draft->view);
	}
	batch->drafts.count = 0;
}

void pm_batch_clear(struct pm_batch *batch)
{
	batch->drafts.count = 0;
	PM_VECTOR_EACH(block, &batch->blocks)
		pm_block_release(*block);
	PM_VECTOR_EACH(view, &batch->views)
		pm_view_release(*view);
	batch->entries.count = 0;
	batch->blocks.count = 0;
	batch->views.count = 0;
	batch->record_bytes = 0;
	batch->held_bytes = 0;
}

void pm_batch_fini(struct pm_batch *batch)
{
	pm_batch_clear(batch);
	PM_VECTOR_FINI(&batch->entries);
	PM_VECTOR_FINI(&batch->drafts);
	PM_VECTOR_FINI(&batch->blocks);
	PM_VECTOR_FINI(&batch->views);
}
