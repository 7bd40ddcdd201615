/* The part of a branch profile that lies in one binary, at its link-time addresses. */
#ifndef PM_PGO_BINARY_COUNTS_H
#define PM_PGO_BINARY_COUNTS_H

#include "pgo/suffixes.h"
#include "profile/branches.h"

/* The two modules of such counts. Any place outside has offset 0. */
enum { PM_INSIDE, PM_OUTSIDE };

/** All zeros is empty. */
struct pm_binary_counts {
	struct pm_binary *binary;
	/* Sorted. Ranges and addresses lie inside, and so does at least one end of each branch. */
	struct pm_count_table tables[PM_COUNT_KINDS];
	uint64_t totals[PM_COUNT_KINDS];
};

/** Where a place of a module that is @binary lies in it. */
bool pm_place_in_binary(struct pm_binary *binary, const struct pm_module *module, uint64_t offset,
			uint64_t *out_elf_addr);

/** @is_binary says for each module of @profile whether it is a mapping of @binary. */
struct pm_error *pm_binary_counts_init(struct pm_binary_counts *counts,
				       const struct pm_branch_profile *profile,
				       const bool *is_binary, struct pm_binary *binary,
				       unsigned jobs);
void pm_binary_counts_fini(struct pm_binary_counts *counts);

/** The size of the branch instruction at @elf_addr, as pm_branch_size() gives it. */
unsigned pm_binary_branch_size(struct pm_binary *binary, uint64_t elf_addr);
/** The count of the ranges that do not end at a branch, as most do in another build. */
uint64_t pm_binary_counts_misfits(const struct pm_binary_counts *counts);
/** The compiler of most of the code that ran. */
struct pm_error *pm_binary_counts_producer(const struct pm_binary_counts *counts,
					   struct pm_producer *out);
/** Reads the debug info of the functions that ran on @jobs threads, ahead of its use. */
struct pm_error *pm_binary_counts_load_source(const struct pm_binary_counts *counts, unsigned jobs);

#endif
