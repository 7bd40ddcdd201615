#include "pgo/tail_calls.h"

#include "pgo/hot_functions.h"

/* An interpreter made of tail calls has more ways than can be tried, and never just one. */
#define MAX_STEPS 4096

struct search {
	const struct pm_call_graph *graph;
	const struct pm_symbol *goal;
	const struct pm_symbol *passed[PM_MAX_TAIL_CALLS];
	struct pm_tail_path path;
	struct pm_tail_path found;
	size_t ways;
	size_t steps;
};

struct pm_error *pm_call_graph_init(struct pm_call_graph *graph,
				    const struct pm_context_counts *counts)
{
	graph->binary = counts->binary;
	PM_SCOPED(pm_count_table) distinct = { 0 };
	PM_VECTOR_EACH(call, &counts->calls.counts)
		PM_TRY(pm_count_table_add(
			&distinct,
			&(struct pm_code_count){ 0, 0, call->from_offset, call->to_offset, 1 }));
	PM_VECTOR_EACH(call, &distinct.counts) {
		struct pm_flow flow = pm_binary_flow(graph->binary, call->from_offset);
		const struct pm_symbol *callee = pm_function_at(graph->binary, call->to_offset);
		struct pm_code_count edge = { 0, 0, call->from_offset, callee->elf_addr, 1 };
		if (flow.kind == PM_FLOW_CALL) {
			edge.from_offset += flow.size;
			PM_TRY(pm_count_table_add(&graph->calls, &edge));
		} else if (callee != pm_function_at(graph->binary, call->from_offset) &&
			   !pm_symbol_is_split_part(callee)) {
			PM_TRY(pm_count_table_add(&graph->tail_calls, &edge));
		}
	}
	pm_count_table_sort(&graph->calls);
	pm_count_table_sort(&graph->tail_calls);
	return NULL;
}

void pm_call_graph_fini(struct pm_call_graph *graph)
{
	pm_count_table_fini(&graph->calls);
	pm_count_table_fini(&graph->tail_calls);
	pm_interner_fini(&graph->questions);
	PM_VECTOR_FINI(&graph->answers);
}

static void follow(struct search *search, uint64_t function_elf_addr)
{
	const struct pm_count_table *jumps = &search->graph->tail_calls;
	const struct pm_symbol *function = pm_function_at(search->graph->binary, function_elf_addr);
	struct pm_tail_path *path = &search->path;
	if (function == search->goal) {
		search->found = *path;
		search->ways++;
		return;
	}
	for (size_t i = 0; i < path->count; i++) {
		if (search->passed[i] == function)
			return;
	}
	if (!function || path->count == PM_MAX_TAIL_CALLS)
		return;
	search->passed[path->count] = function;
	size_t end = pm_count_table_first_from(
		jumps, pm_saturating_add(function->elf_addr, function->size));
	for (size_t i = pm_count_table_first_from(jumps, function->elf_addr);
	     i < end && search->ways < 2 && ++search->steps < MAX_STEPS; i++) {
		path->jump_elf_addrs[path->count++] = jumps->counts.items[i].from_offset;
		follow(search, jumps->counts.items[i].to_offset);
		path->count--;
	}
}

static struct pm_tail_path find_path(const struct pm_call_graph *graph, uint64_t return_elf_addr,
				     const struct pm_symbol *goal)
{
	struct search search = { .graph = graph, .goal = goal };
	size_t end = pm_count_table_first_from(&graph->calls, return_elf_addr + 1);
	for (size_t i = pm_count_table_first_from(&graph->calls, return_elf_addr); i < end; i++) {
		uint64_t callee = graph->calls.counts.items[i].to_offset;
		if (callee == goal->elf_addr)
			return (struct pm_tail_path){ 0 };
		follow(&search, callee);
	}
	return search.ways == 1 && search.steps < MAX_STEPS ? search.found :
							      (struct pm_tail_path){ 0 };
}

struct pm_error *pm_call_graph_path(struct pm_call_graph *graph, uint64_t return_elf_addr,
				    uint64_t elf_addr, struct pm_tail_path *out)
{
	const struct pm_symbol *goal = pm_function_at(graph->binary, elf_addr);
	out->count = 0;
	if (!goal || !graph->tail_calls.counts.count)
		return NULL;
	const uint64_t question[] = { return_elf_addr, goal->elf_addr };
	uint32_t id;
	PM_TRY(pm_interner_add(&graph->questions, question, sizeof(question), &id));
	if (id == graph->answers.count)
		PM_TRY(PM_VECTOR_PUSH(&graph->answers, find_path(graph, return_elf_addr, goal)));
	*out = graph->answers.items[id];
	return NULL;
}
