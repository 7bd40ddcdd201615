/* Finds the best order for a binary's hot functions, and for the basic blocks in each. */
#ifndef PM_PGO_CODE_LAYOUT_H
#define PM_PGO_CODE_LAYOUT_H

#include "pgo/block_counts.h"
#include "pgo/ext_tsp.h"
#include "profile/code_layout.h"

struct pm_code_layout_options {
	struct pm_layout_rules rules; /* for blocks */
	bool keeps_block_order;	      /* only split the cold ones off */
	bool keeps_cold_blocks;	      /* at the end of their function */
	bool names_units;
};

struct pm_error *pm_code_layout_init(struct pm_code_layout *layout, struct pm_binary *binary,
				     const struct pm_block_map *map,
				     const struct pm_block_counts *counts,
				     const struct pm_code_layout_options *options);

#endif
