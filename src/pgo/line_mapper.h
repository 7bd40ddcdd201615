/* One thread's part in pm_line_profile_build(). The profiles of several mappers add up. */
#ifndef PM_PGO_LINE_MAPPER_H
#define PM_PGO_LINE_MAPPER_H

#include "pgo/hot_functions.h"

/** What all mappers read. */
struct pm_line_plan {
	const struct pm_binary_counts *counts;
	const struct pm_line_options *options;
	struct pm_hot_functions hot;
};

/**
 * A *family* is the symbols that the compiler takes for one function, such as its split parts. A
 * line's count is the highest in the whole family, so one mapper must see all its members.
 */
struct pm_family_member {
	uint64_t family;
	const struct pm_hot_function *function;
};

struct pm_line_mapper;

/** Borrows @plan and @profile. */
struct pm_error *pm_line_mapper_new(const struct pm_line_plan *plan,
				    struct pm_compiler_profile *profile,
				    struct pm_line_mapper **out);
void pm_line_mapper_free(struct pm_line_mapper *mapper);

/** A number that functions share if they are one to the compiler. Others may share it by chance. */
struct pm_error *pm_line_mapper_family(struct pm_line_mapper *mapper,
				       const struct pm_hot_function *function, uint64_t *out);
struct pm_error *pm_line_mapper_add_family(struct pm_line_mapper *mapper,
					   const struct pm_family_member *members, size_t count);
/** Passes over a branch that is no call. */
struct pm_error *pm_line_mapper_add_call(struct pm_line_mapper *mapper,
					 const struct pm_code_count *branch);
/** Adds what the mapper has seen to @sum. */
void pm_line_mapper_report(const struct pm_line_mapper *mapper, struct pm_line_report *sum);

#endif
