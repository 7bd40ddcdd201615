/*
 * Samples that wait for their user frames. A kernel that defers call chains ends a sample's chain
 * with a cookie, and sends the frames under that cookie when the thread returns to user space.
 */
#ifndef PM_PIPELINE_DEFERRED_H
#define PM_PIPELINE_DEFERRED_H

#include "base/map.h"
#include "pipeline/batch.h"

struct pm_waiting_sample {
	struct pm_batch_entry entry;
	struct pm_block *block; /* a copy of the record, so that it pins no larger block */
	uint64_t cookie;
};

struct pm_waiting_list {
	PM_VECTOR(struct pm_waiting_sample) samples;
};

/** All zeros is empty. It must outlive the batches that got its samples. */
struct pm_deferred {
	struct pm_map by_tid; /* to struct pm_waiting_list */
	struct pm_block_pool pool;
	size_t waiting_bytes;
};

struct pm_error *pm_deferred_add(struct pm_deferred *deferred, const struct pm_batch_entry *entry,
				 uint64_t cookie);
/** Moves the samples that wait on @tid to @out, which is empty. */
void pm_deferred_take(struct pm_deferred *deferred, int32_t tid, struct pm_waiting_list *out);
/** Moves every waiting sample to @out, oldest first. */
struct pm_error *pm_deferred_take_all(struct pm_deferred *deferred, struct pm_waiting_list *out);
void pm_waiting_list_fini(struct pm_waiting_list *list);
void pm_deferred_fini(struct pm_deferred *deferred);

#endif
