#include "pgo/code_layout.h"

#include "base/map.h"
#include "object/source.h"
#include "pgo/code_lookup.h"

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
	struct pm_buffer key;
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
	pm_buffer_fini(&planner->key);
	free(planner->stack);
	pm_layout_graph_fini(&planner->blocks);
	PM_VECTOR_FINI(&planner->node_of_block);
	PM_VECTOR_FINI(&planner->id_of_node);
	PM_VECTOR_FINI(&planner->order);
	pm_layout_graph_fini(&planner->functions);
	pm_map_fini(&planner->node_of_function);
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

/** A unit whose name has spaces cannot be given in a profile. */
static struct pm_error *find_unit(struct planner *planner, uint64_t elf_addr, const char **out)
{
	PM_TRY(pm_source_lookup(planner->binary, elf_addr, planner->stack));
	const char *unit = planner->stack->depth ? planner->stack->unit_name : "";
	*out = strpbrk(unit, " \t\r\n") ? "" : unit;
	return NULL;
}

/** Lends the number of mapped functions with @name, in @unit unless that is NULL. */
static struct pm_error *find_uses(struct planner *planner, const char *name, const char *unit,
				  uint32_t **out)
{
	uint32_t id;
	planner->key.size = 0;
	pm_buffer_bytes(&planner->key, name, strlen(name) + (unit != NULL));
	pm_buffer_text(&planner->key, unit ? unit : "");
	PM_TRY(pm_buffer_check(&planner->key));
	PM_TRY(pm_interner_add(&planner->names, pm_buffer_string(&planner->key), planner->key.size,
			       &id));
	PM_TRY(PM_VECTOR_RESIZE(&planner->name_uses, pm_interner_count(&planner->names)));
	*out = &planner->name_uses.items[id];
	return NULL;
}

/** Units are looked up only for names that an earlier pass found more than once. */
static struct pm_error *count_name_uses(struct planner *planner, bool by_unit)
{
	PM_VECTOR_EACH(function, &planner->map->functions) {
		const struct pm_symbol *symbol;
		const char *unit;
		uint32_t *uses;
		if (!find_names(planner, function->elf_addr, &symbol))
			continue;
		PM_TRY(find_uses(planner, symbol->name, NULL, &uses));
		if (by_unit && *uses == 1)
			continue;
		if (by_unit) {
			PM_TRY(find_unit(planner, function->elf_addr, &unit));
			PM_TRY(find_uses(planner, symbol->name, unit, &uses));
		}
		++*uses;
	}
	return NULL;
}

/** Leaves `name_count` 0 for a function that a profile cannot name. */
static struct pm_error *name_function(struct planner *planner, uint64_t elf_addr,
				      struct pm_placed_function *out)
{
	*out = (struct pm_placed_function){ .unit = "" };
	out->name_count = find_names(planner, elf_addr, &out->names);
	if (!out->name_count)
		return NULL;
	uint32_t *uses;
	PM_TRY(find_uses(planner, out->names->name, NULL, &uses));
	bool has_namesake = *uses > 1;
	if (planner->options->names_units || has_namesake)
		PM_TRY(find_unit(planner, elf_addr, &out->unit));
	if (has_namesake && *out->unit)
		PM_TRY(find_uses(planner, out->names->name, out->unit, &uses));
	if (*uses > 1) {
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
	static const struct pm_layout_rules rules = { CALL_REACH_BYTES, CALL_REACH_BYTES,
						      .keeps_chains_whole = true };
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
	PM_TRY_ALLOC(planner.stack = calloc(1, sizeof(*planner.stack)));
	PM_TRY(pm_binary_symbols(binary, &planner.symbols, &planner.symbol_count));
	PM_TRY(count_name_uses(&planner, false));
	PM_TRY(count_name_uses(&planner, true));
	for (size_t i = 0; i < map->functions.count; i++)
		PM_TRY(place_function(&planner, i));
	return order_functions(&planner);
}
