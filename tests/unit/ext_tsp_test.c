#include "pgo/ext_tsp.h"

#include "test.h"

#define MAX_NODES 9

static const struct pm_layout_rules rules = PM_BLOCK_LAYOUT_RULES;

static double score(const struct pm_layout_graph *graph, const uint32_t *order)
{
	PM_AUTO_FREE double *starts = calloc(graph->nodes.count, sizeof(*starts));
	assert_non_null(starts);
	for (size_t i = 1; i < graph->nodes.count; i++)
		starts[order[i]] =
			starts[order[i - 1]] + (double)graph->nodes.items[order[i - 1]].size;
	double sum = 0;
	PM_VECTOR_EACH(edge, &graph->edges) {
		double jump = starts[edge->to] - starts[edge->from] -
			      (double)graph->nodes.items[edge->from].size;
		double share = jump > 0 ? 1 - jump / 1024 : 1 + jump / 680;
		sum += (double)edge->weight * (jump == 0 ? 10 : PM_MAX(share, 0));
	}
	return sum;
}

static double best_score(const struct pm_layout_graph *graph, uint32_t *order, size_t placed)
{
	double best = placed == graph->nodes.count ? score(graph, order) : 0;
	for (size_t i = placed; i < graph->nodes.count; i++) {
		uint32_t other = order[placed];
		order[placed] = order[i];
		order[i] = other;
		double found = best_score(graph, order, placed + 1);
		best = PM_MAX(best, found);
		order[i] = order[placed];
		order[placed] = other;
	}
	return best;
}

static void add_nodes(struct pm_layout_graph *graph, size_t count, uint64_t *seed)
{
	while (count--)
		assert_ok(PM_VECTOR_PUSH(
			&graph->nodes, (struct pm_layout_node){ 1 + test_random(seed) % 200, 1 }));
}

static void add_edge(struct pm_layout_graph *graph, size_t from, size_t to, uint64_t weight)
{
	assert_ok(PM_VECTOR_PUSH(&graph->edges,
				 (struct pm_layout_edge){ (uint32_t)from, (uint32_t)to, weight }));
}

static void add_random_edges(struct pm_layout_graph *graph, uint64_t most_weight, uint64_t *seed)
{
	for (size_t from = 0; from < graph->nodes.count; from++) {
		for (size_t left = 1 + test_random(seed) % 2; left--;) {
			size_t to = test_random(seed) % graph->nodes.count;
			add_edge(graph, from, to, 1 + test_random(seed) % most_weight);
		}
	}
}

static void assert_is_order(const uint32_t *order, size_t count)
{
	PM_AUTO_FREE bool *is_placed = calloc(count, sizeof(*is_placed));
	assert_non_null(is_placed);
	assert_int_equal(order[0], 0);
	for (size_t i = 0; i < count; i++) {
		assert_between(order[i], 0, count - 1);
		assert_false(is_placed[order[i]]);
		is_placed[order[i]] = true;
	}
}

static void small_graphs_score_close_to_brute_force(void **state PM_UNUSED)
{
	const size_t graphs = 280;
	uint64_t seed = 1;
	size_t optimal = 0;
	double sum = 0;
	double worst = 1;
	for (size_t i = 0; i < graphs; i++) {
		PM_SCOPED(pm_layout_graph) graph = { 0 };
		uint32_t order[MAX_NODES];
		add_nodes(&graph, 3 + i % (MAX_NODES - 2), &seed);
		add_random_edges(&graph, 1000, &seed);
		assert_ok(pm_layout_order(&graph, &rules, order));
		assert_is_order(order, graph.nodes.count);
		double share = score(&graph, order);
		share /= best_score(&graph, order, 1);
		assert_true(share > 1 - 1e-9 || graph.nodes.count > 7);
		optimal += share > 1 - 1e-9;
		sum += share;
		worst = PM_MIN(worst, share);
	}
	print_message("%zu of %zu optimal; mean %.4f and worst %.4f of the best score\n", optimal,
		      graphs, sum / (double)graphs, worst);
	assert_true(optimal >= graphs * 9 / 10);
	assert_true(sum / (double)graphs > 0.998);
	assert_true(worst > 0.9);
}

static void a_hot_path_is_found_among_many_cold_edges(void **state PM_UNUSED)
{
	enum { NODES = 3001, STRIDE = 1237 };
	static uint32_t order[NODES];
	uint64_t seed = 2;
	PM_SCOPED(pm_layout_graph) graph = { 0 };
	add_nodes(&graph, NODES, &seed);
	add_random_edges(&graph, 10, &seed);
	for (size_t i = 0; i + 1 < NODES; i++)
		add_edge(&graph, i * STRIDE % NODES, (i + 1) * STRIDE % NODES,
			 1000 + test_random(&seed) % 1000);
	assert_ok(pm_layout_order(&graph, &rules, order));
	for (size_t i = 0; i < NODES; i++)
		assert_int_equal(order[i], i * STRIDE % NODES);
}

static void cutting_chains_gains_on_large_graphs(void **state PM_UNUSED)
{
	enum { NODES = 300 };
	uint32_t order[NODES];
	uint64_t seed = 3;
	PM_SCOPED(pm_layout_graph) graph = { 0 };
	add_nodes(&graph, NODES, &seed);
	add_random_edges(&graph, 1000, &seed);
	struct pm_layout_rules joining_only = rules;
	joining_only.keeps_chains_whole = true;
	assert_ok(pm_layout_order(&graph, &joining_only, order));
	assert_is_order(order, NODES);
	double joined = score(&graph, order);
	assert_ok(pm_layout_order(&graph, &rules, order));
	assert_is_order(order, NODES);
	assert_true(score(&graph, order) > joined);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(small_graphs_score_close_to_brute_force),
		cmocka_unit_test(a_hot_path_is_found_among_many_cold_edges),
		cmocka_unit_test(cutting_chains_gains_on_large_graphs),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
