/*
 * Orders pieces of code by the Ext-TSP score of Newell and Pupyrev's "Improved Basic Block
 * Reordering". An edge earns ten times its weight when it falls through, and otherwise its weight
 * times (1 - distance / limit) while it is shorter than the limit.
 */
#ifndef PM_PGO_EXT_TSP_H
#define PM_PGO_EXT_TSP_H

#include "base/vector.h"

struct pm_layout_node {
	uint64_t size; /* at least 1 */
	uint64_t weight;
};

struct pm_layout_edge {
	uint32_t from;
	uint32_t to;
	uint64_t weight;
};

/** All zeros is empty. */
struct pm_layout_graph {
	PM_VECTOR(struct pm_layout_node) nodes;
	PM_VECTOR(struct pm_layout_edge) edges;
};

struct pm_layout_rules {
	uint64_t forward_bytes;
	uint64_t backward_bytes;
	bool keeps_first;	 /* node 0 is an entry */
	bool keeps_chains_whole; /* faster, but a worse result */
};

/** The default rules for the blocks of a function. */
#define PM_BLOCK_LAYOUT_RULES { .forward_bytes = 1024, .backward_bytes = 680, .keeps_first = true }

/** Writes each node's index to @order once. It scores no less than 0, 1, 2... Sorts the edges. */
struct pm_error *pm_layout_order(struct pm_layout_graph *graph, const struct pm_layout_rules *rules,
				 uint32_t *order);
void pm_layout_graph_fini(struct pm_layout_graph *graph);

#endif
