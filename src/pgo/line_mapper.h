/* One thread's part in pm_compiler_count_lines(). The profiles of several mappers add up. */
#ifndef PM_PGO_LINE_MAPPER_H
#define PM_PGO_LINE_MAPPER_H

#include "base/map.h"
#include "pgo/hot_functions.h"
#include "pgo/line_profile.h"

/** What all mappers read. */
struct pm_line_plan {
	const struct pm_binary_counts *counts;
	const struct pm_line_options *options;
	bool is_flow_sensitive;
	struct pm_coverage coverage;
	struct pm_map hot_by_address; /* to struct pm_hot_function */
};

/** A line's count is the highest in a family of functions, so one mapper must see all of it. */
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
