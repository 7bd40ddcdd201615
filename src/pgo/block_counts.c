#include "pgo/block_counts.h"

#include "pgo/code_lookup.h"

static struct pm_error *add_edge(struct pm_count_table *table, uint32_t from, uint32_t to,
				 uint64_t count)
{
	return pm_count_table_add(table, &(struct pm_code_count){ 0, 0, from, to, count });
}

static void add_runs(struct pm_block_counts *counts, uint32_t block, uint64_t count)
{
	counts->runs.items[block] = pm_saturating_add(counts->runs.items[block], count);
}

static struct pm_error *count_range(struct pm_block_counts *counts, const struct pm_block_map *map,
				    struct pm_binary *binary, const struct pm_code_count *range)
{
	const struct pm_basic_block *blocks = map->blocks.items;
	uint32_t first = pm_block_map_find_target(map, range->from_offset);
	uint32_t last = pm_block_map_find(map, range->to_offset);
	if (last == PM_NO_BLOCK && pm_function_at(binary, range->to_offset))
		counts->unmapped_ranges = pm_saturating_add(counts->unmapped_ranges, range->count);
	if (first > last || last == PM_NO_BLOCK || blocks[first].function != blocks[last].function)
		return NULL;
	/* A range that starts inside a block follows a call, and the block has been counted. */
	if (blocks[first].elf_addr == range->from_offset || !counts->runs.items[first])
		add_runs(counts, first, range->count);
	for (uint32_t block = first; block < last; block++) {
		add_runs(counts, block + 1, range->count);
		PM_TRY(add_edge(&counts->edges, block, block + 1, range->count));
	}
	return NULL;
}

static struct pm_error *count_branch(struct pm_block_counts *counts, const struct pm_block_map *map,
				     struct pm_binary *binary, const struct pm_code_count *branch)
{
	const struct pm_basic_block *blocks = map->blocks.items;
	uint32_t from = PM_NO_BLOCK;
	uint32_t to = PM_NO_BLOCK;
	if (branch->from_module == PM_INSIDE)
		from = pm_block_map_find(map, branch->from_offset);
	if (branch->to_module == PM_INSIDE)
		to = pm_block_map_find_target(map, branch->to_offset);
	if (to == PM_NO_BLOCK || blocks[to].elf_addr != branch->to_offset)
		return NULL;
	uint32_t function = blocks[to].function;
	if (to == map->functions.items[function].first_block && from != PM_NO_BLOCK &&
	    blocks[from].function != function)
		return add_edge(&counts->calls, blocks[from].function, function, branch->count);
	enum pm_flow_kind kind = PM_FLOW_RETURN;
	if (from != PM_NO_BLOCK && blocks[from].function == function)
		kind = pm_binary_flow(binary, branch->from_offset).kind;
	if (kind == PM_FLOW_OTHER)
		return add_edge(&counts->edges, from, to, branch->count);
	/* A return to the start of a block: the one before it ends with the call. */
	if (kind == PM_FLOW_RETURN && to != map->functions.items[function].first_block &&
	    blocks[to - 1].can_fall_through && !blocks[to].is_landing_pad)
		return add_edge(&counts->edges, to - 1, to, branch->count);
	return NULL;
}

struct pm_error *pm_block_counts_init(struct pm_block_counts *counts,
				      const struct pm_block_map *map,
				      const struct pm_binary_counts *sampled)
{
	PM_TRY(PM_VECTOR_RESIZE(&counts->runs, map->blocks.count));
	PM_VECTOR_EACH(range, &sampled->tables[PM_COUNT_RANGE].counts)
		PM_TRY(count_range(counts, map, sampled->binary, range));
	PM_VECTOR_EACH(branch, &sampled->tables[PM_COUNT_BRANCH].counts)
		PM_TRY(count_branch(counts, map, sampled->binary, branch));
	/* The branches at the two ends of a stack touch blocks that no range covers. */
	PM_VECTOR_EACH(edge, &counts->edges.counts) {
		uint64_t *runs = counts->runs.items;
		runs[edge->from_offset] = PM_MAX(runs[edge->from_offset], edge->count);
		runs[edge->to_offset] = PM_MAX(runs[edge->to_offset], edge->count);
	}
	pm_count_table_sort(&counts->edges);
	pm_count_table_sort(&counts->calls);
	return NULL;
}

void pm_block_counts_fini(struct pm_block_counts *counts)
{
	PM_VECTOR_FINI(&counts->runs);
	pm_count_table_fini(&counts->edges);
	pm_count_table_fini(&counts->calls);
}
