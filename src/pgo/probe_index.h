/* The probes of the functions that a profile touches, and their names in that profile. */
#ifndef PM_PGO_PROBE_INDEX_H
#define PM_PGO_PROBE_INDEX_H

#include "object/probes.h"
#include "pgo/hot_functions.h"

/** All zeros is empty. */
struct pm_probe_index {
	struct pm_binary *binary;
	struct pm_hot_functions hot;
	struct pm_map wanted; /* the addresses of the functions whose probes are read */
	struct pm_probes probes;
};

/** Before pm_probe_index_init(): also asks for the probes of the function that holds @elf_addr. */
struct pm_error *pm_probe_index_want(struct pm_probe_index *index, struct pm_binary *binary,
				     uint64_t elf_addr);
/**
 * Finds the hot functions and reads their probes, and those of the functions that they call.
 * Reports how much of the code has probes.
 */
struct pm_error *pm_probe_index_init(struct pm_probe_index *index,
				     const struct pm_binary_counts *counts,
				     const struct pm_line_options *options,
				     struct pm_line_report *out);
void pm_probe_index_fini(struct pm_probe_index *index);

bool pm_probe_index_is_hot(const struct pm_probe_index *index, uint64_t elf_addr);

/** Adds the name of a probed function to @profile. */
struct pm_error *pm_probe_index_name(const struct pm_probe_index *index, uint32_t function,
				     struct pm_compiler_profile *profile, uint32_t *out);
/** Adds the function that starts at @elf_addr, if one does, as a target of @line. */
struct pm_error *pm_probe_index_add_target(const struct pm_probe_index *index, uint64_t elf_addr,
					   uint64_t count, struct pm_compiler_profile *profile,
					   uint32_t line);

#endif
