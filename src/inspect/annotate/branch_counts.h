/* What branch stacks say about single instructions. */
#ifndef PM_INSPECT_ANNOTATE_BRANCH_COUNTS_H
#define PM_INSPECT_ANNOTATE_BRANCH_COUNTS_H

#include "profile/branches.h"

/** Something that happens at one address: a branch leaves it, or ranges start or end there. */
struct pm_branch_point {
	const struct pm_binary *binary;
	uint64_t elf_addr;
	uint64_t runs;			    /* the ranges that cover the code from here on */
	uint64_t taken;			    /* those that end here */
	const struct pm_code_count *branch; /* or NULL */
};

typedef PM_VECTOR(struct pm_branch_point) pm_branch_points;

/** All zeros is empty. */
struct pm_branch_counts {
	const struct pm_branch_profile *profile;
	pm_branch_points ranges;   /* by binary and address, each once */
	pm_branch_points branches; /* in the same order, and then the most frequent first */
};

struct pm_instruction_counts {
	/*
	 * Both count only where the branch before is known too. A stack shows no fall-through
	 * before its oldest branch, so counting that one would make every branch look more taken.
	 */
	uint64_t runs;
	uint64_t taken;
	const struct pm_branch_point *targets;
	size_t target_count;
	uint64_t jumps; /* to all of those */
	uint64_t mispredicted;
};

/** @profile is sorted, and outlives @counts. */
struct pm_error *pm_branch_counts_init(struct pm_branch_counts *counts,
				       const struct pm_branch_profile *profile,
				       struct pm_binaries *binaries);
struct pm_instruction_counts pm_branch_counts_at(const struct pm_branch_counts *counts,
						 const struct pm_binary *binary, uint64_t elf_addr);
void pm_branch_counts_fini(struct pm_branch_counts *counts);

#endif
