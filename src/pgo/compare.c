#include "pgo/compare.h"

#include <math.h>

#define CHANGES_SHOWN 20

/** Copies both profiles so that equal keys have equal indexes. A weight of 0 adds only keys. */
static struct pm_error *align(const struct pm_compiler_profile *before,
			      const struct pm_compiler_profile *after,
			      struct pm_compiler_profile *first, struct pm_compiler_profile *second)
{
	PM_TRY(pm_compiler_profile_merge(first, before, 1, NULL));
	PM_TRY(pm_compiler_profile_merge(first, after, 0, NULL));
	PM_TRY(pm_compiler_profile_merge(second, before, 0, NULL));
	return pm_compiler_profile_merge(second, after, 1, NULL);
}

static uint64_t line_total(const struct pm_compiler_profile *profile)
{
	uint64_t total = 0;
	PM_VECTOR_EACH(line, &profile->lines)
		total = pm_saturating_add(total, line->count);
	return total;
}

static struct pm_error *list_functions(const struct pm_compiler_profile *first,
				       const struct pm_compiler_profile *second,
				       struct pm_compiler_comparison *out)
{
	PM_SCOPED(pm_buffer) title = { 0 };
	for (size_t i = 0; i < first->instances.count; i++) {
		const struct pm_instance *function = &first->instances.items[i];
		if (function->depth)
			continue;
		title.size = 0;
		pm_compiler_put_title(first, function, &title);
		struct pm_function_totals row = {
			pm_arena_string(&out->titles, pm_buffer_string(&title)),
			{ function->total, second->instances.items[i].total },
		};
		PM_TRY_ALLOC(row.title);
		PM_TRY(PM_VECTOR_PUSH(&out->functions, row));
		for (size_t side = 0; side < 2; side++)
			out->totals[side] = pm_saturating_add(out->totals[side], row.totals[side]);
	}
	return pm_buffer_check(&title);
}

struct pm_error *pm_compiler_compare(const struct pm_compiler_profile *before,
				     const struct pm_compiler_profile *after,
				     struct pm_compiler_comparison *out)
{
	PM_SCOPED(pm_compiler_profile) first = { 0 };
	PM_SCOPED(pm_compiler_profile) second = { 0 };
	PM_TRY(align(before, after, &first, &second));
	PM_TRY(list_functions(&first, &second, out));
	PM_VECTOR_EACH(row, &out->functions)
		out->function_overlap += PM_MIN(pm_share_of(row->totals[0], out->totals[0]),
						pm_share_of(row->totals[1], out->totals[1]));
	uint64_t first_total = line_total(&first);
	uint64_t second_total = line_total(&second);
	for (size_t i = 0; i < first.lines.count; i++)
		out->line_overlap += PM_MIN(pm_share_of(first.lines.items[i].count, first_total),
					    pm_share_of(second.lines.items[i].count, second_total));
	return NULL;
}

void pm_compiler_comparison_fini(struct pm_compiler_comparison *comparison)
{
	PM_VECTOR_FINI(&comparison->functions);
	pm_arena_fini(&comparison->titles);
}

static double percent(const struct pm_compiler_comparison *comparison,
		      const struct pm_function_totals *row, size_t side)
{
	return 100 * pm_share_of(row->totals[side], comparison->totals[side]);
}

static double change(const struct pm_compiler_comparison *comparison,
		     const struct pm_function_totals *row)
{
	return percent(comparison, row, 1) - percent(comparison, row, 0);
}

static int compare_changes(const void *left, const void *right, void *comparison)
{
	const struct pm_function_totals *a = left;
	const struct pm_function_totals *b = right;
	int order = PM_COMPARE(fabs(change(comparison, b)), fabs(change(comparison, a)));
	return order ? order : strcmp(a->title, b->title);
}

void pm_compiler_comparison_put(struct pm_compiler_comparison *comparison, bool all,
				struct pm_buffer *out)
{
	pm_sort_with(comparison->functions.items, comparison->functions.count,
		     sizeof(*comparison->functions.items), compare_changes, comparison);
	pm_buffer_printf(out, "similarity: %.3f%% by line, %.3f%% by function\n",
			 100 * comparison->line_overlap, 100 * comparison->function_overlap);
	size_t changed = 0;
	PM_VECTOR_EACH(row, &comparison->functions) {
		if (change(comparison, row) == 0)
			break;
		if (!changed++)
			pm_buffer_text(out, "  before    after   change  function\n");
		if (changed <= CHANGES_SHOWN || all)
			pm_buffer_printf(out, "%7.2f%% %7.2f%% %+8.2f  %s\n",
					 percent(comparison, row, 0), percent(comparison, row, 1),
					 change(comparison, row), row->title);
	}
	if (changed > CHANGES_SHOWN && !all)
		pm_buffer_printf(out, "and %zu more (-v lists all)\n", changed - CHANGES_SHOWN);
}

static int compare_totals(const void *left, const void *right, void *context)
{
	const struct pm_function_totals *a = left;
	const struct pm_function_totals *b = right;
	size_t side = *(const size_t *)context;
	int order = PM_COMPARE(b->totals[side], a->totals[side]);
	return order ? order : strcmp(a->title, b->title);
}

void pm_compiler_comparison_put_hot(struct pm_compiler_comparison *comparison,
				    double cutoff_percent, struct pm_buffer *out)
{
	uint64_t hottest[2] = { 0 };
	PM_VECTOR_EACH(row, &comparison->functions) {
		hottest[0] = PM_MAX(hottest[0], row->totals[0]);
		hottest[1] = PM_MAX(hottest[1], row->totals[1]);
	}
	for (size_t side = 0; side < 2; side++) {
		pm_sort_with(comparison->functions.items, comparison->functions.count,
			     sizeof(*comparison->functions.items), compare_totals, &side);
		PM_VECTOR_EACH(row, &comparison->functions) {
			const double percents[] = { 100 * pm_share_of(row->totals[0], hottest[0]),
						    100 * pm_share_of(row->totals[1], hottest[1]) };
			bool is_listed = side && row->totals[0] && percents[0] >= cutoff_percent;
			if (row->totals[side] && percents[side] >= cutoff_percent && !is_listed)
				pm_buffer_printf(out, "%.4f%% %.4f%% %s\n", percents[0],
						 percents[1], row->title);
		}
	}
}
