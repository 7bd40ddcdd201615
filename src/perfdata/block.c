#include "perfdata/block.h"

#define MAX_FREE_BLOCKS 64

struct pm_block *pm_block_new(struct pm_block_pool *pool, size_t capacity)
{
	struct pm_block *block = capacity == PM_BLOCK_BYTES ? pool->free_blocks : NULL;
	if (block) {
		pool->free_blocks = block->next_free;
		pool->free_count--;
	} else if (!(block = malloc(sizeof(*block) + capacity))) {
		return NULL;
	}
	*block = (struct pm_block){ .pool = pool, .references = 1, .capacity = capacity };
	pool->live_bytes += capacity;
	return block;
}

void pm_block_release(struct pm_block *block)
{
	if (!block || --block->references)
		return;
	struct pm_block_pool *pool = block->pool;
	pool->live_bytes -= block->capacity;
	if (block->capacity != PM_BLOCK_BYTES || pool->free_count == MAX_FREE_BLOCKS) {
		free(block);
		return;
	}
	block->next_free = pool->free_blocks;
	pool->free_blocks = block;
	pool->free_count++;
}

void pm_block_pool_restock(struct pm_block_pool *pool, struct pm_block_pool *from, size_t count)
{
	for (; from->free_count && pool->free_count < count;
	     from->free_count--, pool->free_count++) {
		struct pm_block *block = from->free_blocks;
		from->free_blocks = block->next_free;
		block->next_free = pool->free_blocks;
		pool->free_blocks = block;
	}
}

void pm_block_pool_fini(struct pm_block_pool *pool)
{
	while (pool->free_blocks) {
		struct pm_block *block = pool->free_blocks;
		pool->free_blocks = block->next_free;
		free(block);
	}
	pool->free_count = 0;
}
