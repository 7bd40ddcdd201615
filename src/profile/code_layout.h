/* An order for a binary's hot functions, and for the basic blocks in each. */
#ifndef PM_PROFILE_CODE_LAYOUT_H
#define PM_PROFILE_CODE_LAYOUT_H

#include "base/vector.h"
#include "object/binary.h"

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

static inline void pm_code_layout_fini(struct pm_code_layout *layout)
{
	PM_VECTOR_FINI(&layout->functions);
	PM_VECTOR_FINI(&layout->ids);
}

#endif
