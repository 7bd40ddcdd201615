/* Reference-counted buffers of record bytes. One thread at a time may use a pool and its blocks. */
#ifndef PM_PERFDATA_BLOCK_H
#define PM_PERFDATA_BLOCK_H

#include "base/macros.h"

/* Small enough to stay in a core's cache from the read to the last use. */
#define PM_BLOCK_BYTES (256 * PM_KIB)

struct pm_block {
	struct pm_block_pool *pool;
	struct pm_block *next_free;
	size_t references;
	size_t waiting_runs; /* those of the references that the sorter holds */
	uint64_t last_batch; /* lets the pipeline hold it once for each batch */
	size_t capacity;
	uint8_t bytes[];
};

/** Keeps released blocks for reuse, as fresh memory costs a page fault. All zeros is empty. */
struct pm_block_pool {
	struct pm_block *free_blocks;
	size_t free_count;
	uint64_t live_bytes;
};

/** A block with one reference, or NULL. */
struct pm_block *pm_block_new(struct pm_block_pool *pool, size_t capacity);
void pm_block_release(struct pm_block *block);
PM_DEFINE_AUTO(pm_block, pm_block_release)
/** Moves the blocks that @from got back last, until @pool has @count. */
void pm_block_pool_restock(struct pm_block_pool *pool, struct pm_block_pool *from, size_t count);
void pm_block_pool_fini(struct pm_block_pool *pool);

static inline struct pm_block *pm_block_retain(struct pm_block *block)
{
	block->references++;
	return block;
}

#endif
