/* How often each basic block of a binary ran, and each edge between two was taken. */
#ifndef PM_PGO_BLOCK_COUNTS_H
#define PM_PGO_BLOCK_COUNTS_H

#include "object/block_map.h"
#include "profile/branches.h"

/** All zeros is empty. Both tables are sorted, with indices of the map in place of offsets. */
struct pm_block_counts {
	PM_VECTOR(uint64_t) runs;    /* by block */
	struct pm_count_table edges; /* between two blocks of one function */
	struct pm_count_table calls; /* between two functions, tail calls included */
	uint64_t unmapped_ranges;    /* the count of those in functions that have no map */
};

struct pm_error *pm_block_counts_init(struct pm_block_counts *counts,
				      const struct pm_block_map *map,
				      const struct pm_binary_counts *sampled);
void pm_block_counts_fini(struct pm_block_counts *counts);

#endif
