/*
 * The code that a trace has run through, as a graph, so that each instruction is decoded once. A
 * *node* is a basic block within one range: the range starts where a taken branch went, and its
 * nodes follow one another through the branches that were not taken.
 *
 *     start                                     So one count on a taken edge stands for both the
 *     [ node ]-not taken->[ node ]-taken->      branch and the whole range before it.
 */
#ifndef PM_TRACE_PT_GRAPH_H
#define PM_TRACE_PT_GRAPH_H

#include "trace/piece.h"

/** How a node ends, which says what the trace has for it. */
enum pm_node_exit {
	PM_EXIT_CONDITIONAL, /* a bit */
	PM_EXIT_DIRECT,	     /* nothing */
	PM_EXIT_RETURN,	     /* a bit if it goes back to its call, and else a target */
	PM_EXIT_INDIRECT,    /* a target */
	PM_EXIT_FAR,	     /* a target, which may be in another mode */
	PM_EXIT_NO_CODE,
	PM_EXIT_INVALID,
};

struct pm_pt_edge {
	struct pm_pt_node *target; /* NULL until it is first taken */
	uint64_t count;
};

struct pm_pt_node {
	struct pm_pt_edge edges[2]; /* not taken, and taken; for a direct branch */
	uint8_t exit;
	uint8_t branch_size;
	bool saves_return; /* for compressed returns */
	uint16_t branch_kind;
	uint64_t branch_vaddr; /* or where the code fails */
	uint64_t target_vaddr;

	uint64_t start_vaddr; /* of the range */
	uint64_t block_vaddr;
	uint64_t previous_vaddr;	/* the branch that ends the node before it, if any */
	uint32_t instructions;		/* of the range, through this branch */
	uint32_t previous_instructions; /* and through that one */
	uint64_t mapped_at;
};

/** An edge that has a count. */
struct pm_pt_touch {
	const struct pm_pt_node *node;
	struct pm_pt_edge *edge;
	uint64_t to_vaddr;
};

/** The edge of an indirect branch. */
struct pm_pt_jump {
	const struct pm_pt_node *from;
	uint64_t to_vaddr;
	struct pm_pt_edge edge;
};

#define PM_PT_JUMP_BITS 17
#define PM_PT_MAX_NODE_BYTES (12 * PM_MIB)

/** One thread's. All zeros is an empty one. Failures are kept in the `decoding`. */
struct pm_pt_graph {
	struct pm_arena nodes;
	struct pm_map starts;
	struct pm_pt_jump *jumps;
	size_t jump_count;
	PM_VECTOR(struct pm_pt_touch) touched;
	struct pm_pt_node spare; /* stands in for one that could not be made */
};

/** Comes before any use, and again after pm_pt_graph_fini(). */
struct pm_error *pm_pt_graph_prepare(struct pm_pt_graph *graph);
void pm_pt_graph_fini(struct pm_pt_graph *graph);

static inline bool pm_pt_graph_is_full(const struct pm_pt_graph *graph)
{
	return graph->nodes.total_bytes > PM_PT_MAX_NODE_BYTES ||
	       graph->jump_count == (size_t)1 << (PM_PT_JUMP_BITS - 1);
}

/** Passes the counts of the edges on to @decoding. */
void pm_pt_graph_flush(struct pm_pt_graph *graph, struct pm_decoding *decoding);

/* These two are for the context of decoding->piece. They give a node even without memory. */

/** The first node of the range at @vaddr. */
struct pm_pt_node *pm_pt_graph_start(struct pm_pt_graph *graph, struct pm_decoding *decoding,
				     uint64_t vaddr);
/** The node that follows @node when its branch is not taken. */
struct pm_pt_node *pm_pt_graph_next(struct pm_pt_graph *graph, struct pm_decoding *decoding,
				    struct pm_pt_node *node);
/** False if no instruction of @node starts at @vaddr. Else, those of its range that lie before. */
bool pm_pt_node_find(const struct pm_pt_node *node, struct pm_decoding *decoding, uint64_t vaddr,
		     uint32_t *out_instructions, uint64_t *out_last_vaddr);

/** The edge from @node to @to_vaddr, or NULL if there is no room for it. */
static inline struct pm_pt_edge *pm_pt_graph_jump(struct pm_pt_graph *graph,
						  const struct pm_pt_node *node, uint64_t to_vaddr)
{
	const size_t slots = (size_t)1 << PM_PT_JUMP_BITS;
	size_t i = ((uintptr_t)node * 31 + to_vaddr) * UINT64_C(0x9e3779b97f4a7c15) >>
		   (64 - PM_PT_JUMP_BITS);
	for (; graph->jumps[i].from; i = (i + 1) % slots) {
		if (PM_LIKELY(graph->jumps[i].from == node && graph->jumps[i].to_vaddr == to_vaddr))
			return &graph->jumps[i].edge;
	}
	if (graph->jump_count == slots / 2)
		return NULL;
	graph->jump_count++;
	graph->jumps[i] = (struct pm_pt_jump){ node, to_vaddr };
	return &graph->jumps[i].edge;
}

#endif
