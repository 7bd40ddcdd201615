/*
 * A function that ends in a tail call leaves no frame, so a chain seems to lead from its caller
 * straight to its callee. Where the sampled calls allow just one way between them, it is known.
 */
#ifndef PM_PGO_TAIL_CALLS_H
#define PM_PGO_TAIL_CALLS_H

#include "base/map.h"
#include "pgo/contexts.h"

#define PM_MAX_TAIL_CALLS 16

/** All zeros is empty. */
struct pm_call_graph {
	struct pm_binary *binary;
	/* Sorted. `to_offset` is the start of the callee. */
	struct pm_count_table calls;	  /* `from_offset` is the return address */
	struct pm_count_table tail_calls; /* `from_offset` is the jump */
	struct pm_interner questions;
	PM_VECTOR(struct pm_tail_path) answers;
};

struct pm_tail_path {
	size_t count;
	uint64_t jump_elf_addrs[PM_MAX_TAIL_CALLS];
};

struct pm_error *pm_call_graph_init(struct pm_call_graph *graph,
				    const struct pm_context_counts *counts);
void pm_call_graph_fini(struct pm_call_graph *graph);

/**
 * The tail calls that lead from the call before @return_elf_addr to the function that holds
 * @elf_addr. There are none when it calls that function itself, or when the way is not certain.
 */
struct pm_error *pm_call_graph_path(struct pm_call_graph *graph, uint64_t return_elf_addr,
				    uint64_t elf_addr, struct pm_tail_path *out);

#endif
