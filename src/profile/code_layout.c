#include "profile/code_layout.h"

#include "base/map.h"
#include "object/bisect.h"
#include "object/source.h"
#include "profile/code_lookup.h"

/* A caller and its callee gain from sharing a few pages, as blocks do from a few cache lines. */
#define CALL_REACH_BYTES 16384

struct planner {
	struct pm_code_layout *layout;
	struct pm_binary *binary;
	const struct pm_block_map *map;
	const struct pm_block_counts *counts;
	const struct pm_code_layout_options *options;
	const struct pm_symbol *symbols;
	size_t symbol_count;
	struct pm_interner names;
	PM_VECTOR(uint32_t) name_uses; /* by mapped functions */
	struct pm_source_stack *stack;

	/* Of the function at hand. */
	struct pm_layout_graph blocks;
	PM_VECTOR(uint32_t) node_of_block; /* from 1; 0 when it is cold */
	PM_VECTOR(uint32_t) id_of_node;
	PM_VECTOR(uint32_t) order;

	struct pm_layout_graph functions;
	struct pm_map node_of_function;
};

static void planner_fini(struct planner *planner)
{
	pm_interner_fini(&planner->names);
	PM_VECTOR_FINI(&planner->name_uses);
	free(planner->stack);
	pm_layout_graph_fini(&planner->blocks);
	PM_VECTOR_FINI(&planner->node_of_block);
	PM_VECTOR_FINI(&planner->id_of_node);
	PM_VECTOR_FINI(&planner->order);
	pm_layout_graph_fini(&planner->functions);
	pm_map_fini(&planner->node_of_function);
}

void pm_code_layout_fini(struct pm_code_layout *layout)
{
	PM_VECTOR_FINI(&layout->functions);
	PM_VECTOR_FINI(&layout->ids);
}

/** Lends the symbols at @elf_addr. Labels without a size sort last, and name no function. */
static size_t find_names(const struct planner *planner, uint64_t elf_addr,
			 const struct pm_symbol **out)
{
	const struct pm_symbol *symbols = planner->symbols;
	size_t end = PM_COUNT_UP_TO(symbols, planner->symbol_count, elf_addr, elf_addr);
	while (end && symbols[end - 1].elf_addr == elf_addr && symbols[end - 1].is_unsized)
		end--;
	size_t first = end;
	while (first && symbols[first - 1].elf_addr == elf_addr)
		first--;
	*out = first < end ? &symbols[first] : NULL;
	return end - first;
}

static struct pm_error *count_name_uses(struct planner *planner)
{
	PM_VECTOR_EACH(function, &planner->map->functions) {
		const struct pm_symbol *symbol;
		uint32_t id;
		if (!find_names(planner, function->elf_addr, &symbol))
			continue;
		PM_TRY(pm_interner_add_string(&planner->names, symbol->name, &id));
		PM_TRY(PM_VECTOR_RESIZE(&planner->name_uses, pm_interner_count(&planner->names)));
		planner->name_uses.items[id]++;
	}
	return NULL;
}

/** Leaves `name_count` 0 for a function that a profile cannot name. */
static struct pm_error *name_function(struct planner *planner, uint64_t elf_addr,
				      struct pm_placed_function *out)
{
	*out = (struct pm_placed_function){ .unit = "" };
	out->name_count = find_names(planner, elf_addr, &out->names);
	uint32_t id;
	if (!out->name_count)
		return NULL;
	PM_TRY(pm_interner_add_string(&planner->names, out->names->name, &id));
	bool has_namesake = planner->name_uses.items[id] > 1;
	if (planner->options->names_units || has_namesake) {
		PM_TRY(pm_source_lookup(planner->binary, elf_addr, planner->stack));
		out->unit = planner->stack->depth ? planner->stack->unit_name : "";
	}
	if (has_namesake && !*out->unit) {
		planner->layout->namesakes++;
		out->name_count = 0;
	}
	return NULL;
}

/** The unwinder wants all landing pads of a function in one piece of it. */
static struct pm_error *add_block_nodes(struct planner *planner,
					const struct pm_mapped_function *function)
{
	const struct pm_basic_block *blocks = &planner->map->blocks.items[function->first_block];
	const uint64_t *runs = &planner->counts->runs.items[function->first_block];
	bool has_hot_pad = false;
	for (uint32_t i = 0; i < function->block_count; i++)
		has_hot_pad |= blocks[i].is_landing_pad && runs[i];
	planner->blocks.nodes.count = planner->node_of_block.count = planner->id_of_node.count = 0;
	PM_TRY(PM_VECTOR_RESIZE(&planner->node_of_block, function->block_count));
	for (uint32_t i = 0; i < function->block_count; i++) {
		if (i && !runs[i] && !(has_hot_pad && blocks[i].is_landing_pad))
			continue;
		PM_TRY(PM_VECTOR_PUSH(
			&planner->blocks.nodes,
			(struct pm_layout_node){ PM_MAX(blocks[i].size, 1), runs[i] }));
		PM_TRY(PM_VECTOR_PUSH(&planner->id_of_node, blocks[i].id));
		planner->node_of_block.items[i] = (uint32_t)planner->id_of_node.count;
	}
	return NULL;
}

static struct pm_error *add_block_edges(struct planner *planner,
					const struct pm_mapped_function *function)
{
	const struct pm_count_table *edges = &planner->counts->edges;
	const uint32_t *nodes = planner->node_of_block.items;
	uint64_t first = function->first_block;
	size_t end = pm_count_table_first_from(edges, first + function->block_count);
	planner->blocks.edges.count = 0;
	for (size_t i = pm_count_table_first_from(edges, first); i < end; i++) {
		const struct pm_code_count *edge = &edges->counts.items[i];
		PM_TRY(PM_VECTOR_PUSH(&planner->blocks.edges,
				      (struct pm_layout_edge){ nodes[edge->from_offset - first] - 1,
							       nodes[edge->to_offset - first] - 1,
							       edge->count }));
	}
	return NULL;
}

static struct pm_error *order_blocks(struct planner *planner,
				     const struct pm_mapped_function *function)
{
	struct pm_code_layout *layout = planner->layout;
	PM_TRY(add_block_nodes(planner, function));
	PM_TRY(add_block_edges(planner, function));
	PM_TRY(PM_VECTOR_RESIZE(&planner->order, planner->blocks.nodes.count));
	for (uint32_t i = 0; i < planner->order.count; i++)
		planner->order.items[i] = i;
	if (!planner->options->keeps_block_order)
		PM_TRY(pm_layout_order(&planner->blocks, &planner->options->rules,
				       planner->order.items));
	PM_VECTOR_EACH(node, &planner->order)
		PM_TRY(PM_VECTOR_PUSH(&layout->ids, planner->id_of_node.items[*node]));
	for (uint32_t i = 0; planner->options->keeps_cold_blocks && i < function->block_count;
	     i++) {
		if (!planner->node_of_block.items[i])
			PM_TRY(PM_VECTOR_PUSH(
				&layout->ids,
				planner->map->blocks.items[function->first_block + i].id));
	}
	return NULL;
}

static bool has_run(const struct planner *planner, const struct pm_mapped_function *function)
{
	for (uint32_t i = 0; i < function->block_count; i++) {
		if (planner->counts->runs.items[function->first_block + i])
			return true;
	}
	return false;
}

static struct pm_error *place_function(struct planner *planner, size_t index)
{
	struct pm_code_layout *layout = planner->layout;
	const struct pm_mapped_function *function = &planner->map->functions.items[index];
	struct pm_placed_function placed;
	if (!function->is_in_text || !has_run(planner, function))
		return NULL;
	PM_TRY(name_function(planner, function->elf_addr, &placed));
	if (!placed.name_count)
		return NULL;
	placed.first_id = layout->ids.count;
	PM_TRY(order_blocks(planner, function));
	placed.id_count = layout->ids.count - placed.first_id;
	placed.has_cold_part = placed.id_count < function->block_count;
	layout->cold_blocks += function->block_count - placed.id_count;

	struct pm_layout_node whole = { 0 };
	PM_VECTOR_EACH(block, &planner->blocks.nodes) {
		whole.size += block->size;
		whole.weight = pm_saturating_add(
			whole.weight, pm_saturating_multiply(block->weight, block->size));
	}
	struct pm_map_entry *node = pm_map_entry(&planner->node_of_function, index);
	PM_TRY_ALLOC(node);
	node->number = layout->functions.count;
	PM_TRY(PM_VECTOR_PUSH(&planner->functions.nodes, whole));
	return PM_VECTOR_PUSH(&layout->functions, placed);
}

/** The same score, with calls for edges, puts each function near those that it calls most. */
static struct pm_error *order_functions(struct planner *planner)
{
	static const struct pm_layout_rules rules = { CALL_REACH_BYTES, CALL_REACH_BYTES };
	struct pm_code_layout *layout = planner->layout;
	PM_VECTOR_EACH(call, &planner->counts->calls.counts) {
		const struct pm_map_entry *from =
			pm_map_find(&planner->node_of_function, call->from_offset);
		const struct pm_map_entry *to =
			pm_map_find(&planner->node_of_function, call->to_offset);
		if (from && to)
			PM_TRY(PM_VECTOR_PUSH(&planner->functions.edges,
					      (struct pm_layout_edge){ (uint32_t)from->number,
								       (uint32_t)to->number,
								       call->count }));
	}
	PM_TRY(PM_VECTOR_RESIZE(&planner->order, layout->functions.count));
	PM_TRY(pm_layout_order(&planner->functions, &rules, planner->order.items));
	PM_AUTO_FREE PM_VECTOR(struct pm_placed_function) ordered = { 0 };
	PM_VECTOR_EACH(node, &planner->order)
		PM_TRY(PM_VECTOR_PUSH(&ordered, layout->functions.items[*node]));
	for (size_t i = 0; i < ordered.count; i++)
		layout->functions.items[i] = ordered.items[i];
	return NULL;
}

struct pm_error *pm_code_layout_init(struct pm_code_layout *layout, struct pm_binary *binary,
				     const struct pm_block_map *map,
				     const struct pm_block_counts *counts,
				     const struct pm_code_layout_options *options)
{
	PM_SCOPED(planner) planner = { layout, binary, map, counts, options };
	PM_TRY_ALLOC(planner.stack = malloc(sizeof(*planner.stack)));
	PM_TRY(pm_binary_symbols(binary, &planner.symbols, &planner.symbol_count));
	PM_TRY(count_name_uses(&planner));
	for (size_t i = 0; i < map->functions.count; i++)
		PM_TRY(place_function(&planner, i));
	return order_functions(&planner);
}
