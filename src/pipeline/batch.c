#include "pipeline/batch.h"

void pm_batch_clear(struct pm_batch *batch)
{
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
	PM_VECTOR_FINI(&batch->blocks);
	PM_VECTOR_FINI(&batch->views);
}
