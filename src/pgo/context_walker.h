/*
 * Replays a branch stack backwards from the call chain that was sampled with it: undoing a call
 * takes a frame off, and undoing a return puts one back. So each range gets its own callers.
 */
#ifndef PM_PGO_CONTEXT_WALKER_H
#define PM_PGO_CONTEXT_WALKER_H

#include "base/map.h"
#include "pgo/contexts.h"

/** Stands for every address that is not in a function of the binary. */
#define PM_ELSEWHERE UINT64_MAX

struct pm_taken_branch {
	uint64_t from_elf_addr;
	uint64_t to_elf_addr;
};

struct pm_hybrid_sample {
	const uint64_t *frames; /* the sampled address, then return addresses; at least one */
	size_t frame_count;
	const struct pm_taken_branch *branches; /* newest first */
	size_t branch_count;
};

/** Zeros but for `counts.binary` and `depth` make an empty one. One thread uses it. */
struct pm_context_walker {
	struct pm_context_counts counts;
	size_t depth; /* of the chains, at most PM_MAX_CONTEXT_DEPTH */

	struct pm_map site_numbers; /* from 1, by address */
	PM_VECTOR(struct pm_code_site) sites;
	struct pm_interner frame_keys;
	PM_VECTOR(struct pm_call_frame) frames;
};

struct pm_error *pm_context_walker_add(struct pm_context_walker *walker,
				       const struct pm_hybrid_sample *sample);
/** Whether it holds enough, about 16 MiB, that its counts should be moved out. */
bool pm_context_walker_is_full(const struct pm_context_walker *walker);
/** Leaves it empty, and ready for more. */
void pm_context_walker_fini(struct pm_context_walker *walker);

#endif
