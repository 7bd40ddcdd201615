/* Which pieces of a binary's code belong in its profile. All zeros is empty. */
#ifndef PM_PGO_HOT_FUNCTIONS_H
#define PM_PGO_HOT_FUNCTIONS_H

#include "base/map.h"
#include "pgo/coverage.h"
#include "pgo/line_options.h"

/** A function, or a part that was split off one. */
struct pm_hot_function {
	const struct pm_symbol *symbol;
	/* The function's names, which for a split part are not its own. */
	const struct pm_symbol *aliases;
	size_t alias_count;
};

struct pm_hot_functions {
	struct pm_coverage coverage;
	PM_VECTOR(struct pm_hot_function) list;
	struct pm_map by_address; /* points into the list */
	size_t hot_count;	  /* of whole functions */
	size_t total_count;	  /* in the binary */
};

/**
 * Lists the functions whose bytes, with those of their split parts, pass the threshold of @options.
 * Every part of such a function is listed, as a part that never ran is known to be cold.
 */
struct pm_error *pm_hot_functions_init(struct pm_hot_functions *hot,
				       const struct pm_binary_counts *counts,
				       const struct pm_line_options *options);
void pm_hot_functions_fini(struct pm_hot_functions *hot);

static inline bool pm_symbol_is_split_part(const struct pm_symbol *symbol)
{
	return symbol->name[pm_name_length_unsplit(symbol->name)] != '\0';
}

#endif
