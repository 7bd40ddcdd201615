/* The order in which a binary's hot functions, and the blocks in each, had best be laid out. */
#ifndef PM_PGO_CODE_LAYOUT_H
#define PM_PGO_CODE_LAYOUT_H

#include "pgo/block_counts.h"
#include "pgo/ext_tsp.h"

struct pm_code_layout_options {
	struct pm_layout_rules rules; /* for blocks */
	bool keeps_block_order;	      /* only split the cold ones off */
	bool keeps_cold_blocks;	      /* at the end of their function */
	bool names_units;
};

struct pm_placed_function {
	const struct pm_symbol *names; /* its aliases */
	size_t name_count;
	const char *unit; /* the name of its compile unit where that is wanted and known, else "" */
	size_t first_id;
	size_t id_count;
	bool has_cold_part;
};

/** All zeros is empty. Names live as long as the binary. */
struct pm_code_layout {
	PM_VECTOR(struct pm_placed_function) functions;
	PM_VECTOR(uint32_t) ids; /* of the blocks that stay in their function, in order */
	size_t cold_blocks;
	size_t namesakes; /* functions left out, since Clang could not tell them from another */
};

struct pm_error *pm_code_layout_init(struct pm_code_layout *layout, struct pm_binary *binary,
				     const struct pm_block_map *map,
				     const struct pm_block_counts *counts,
				     const struct pm_code_layout_options *options);
void pm_code_layout_fini(struct pm_code_layout *layout);

#endif
