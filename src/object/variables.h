/* The static variables of a binary, to name the data addresses of memory samples. One thread. */
#ifndef PM_OBJECT_VARIABLES_H
#define PM_OBJECT_VARIABLES_H

#include "base/map.h"
#include "object/binary.h"

/** All zeros is an empty cache. It reads a binary's table when that is first asked for. */
struct pm_variables {
	struct pm_map tables; /* by the binary's address */
};

/**
 * *out is the variable at @file_off, which may lie in the zeroed memory past the file's data, or
 * NULL. It lives as long as the cache.
 */
struct pm_error *pm_variables_find(struct pm_variables *variables, struct pm_binary *binary,
				   uint64_t file_off, const struct pm_symbol **out,
				   uint64_t *out_distance);
void pm_variables_fini(struct pm_variables *variables);

#endif
