#include "job/diff_sources.h"

#include "job/compiler_files.h"
#include "job/convert.h"
#include "job/save_flame.h"

#include <math.h>

#define CHANGES_SHOWN 20

struct pm_error *pm_job_compare_sources(struct pm_input *before, struct pm_input *after,
					struct pm_compiler_comparison *out)
{
	PM_SCOPED(pm_compiler_profile) first = { 0 };
	PM_SCOPED(pm_compiler_profile) second = { 0 };
	PM_TRY(pm_error_wrap(pm_compiler_file_read(before, &first), "%s", before->name));
	PM_TRY(pm_error_wrap(pm_compiler_file_read(after, &second), "%s", after->name));
	PM_TRY(pm_compiler_compare(&first, &second, out));
	if (!out->totals[0] || !out->totals[1])
		return pm_error_new(PM_EEMPTY, "%s is empty, so there is nothing to compare",
				    out->totals[0] ? after->name : before->name);
	return NULL;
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

static struct pm_error *check_settings(const struct pm_job *job)
{
	static const struct pm_flag for_stacks[] = { PM_FLAME_FLAGS, { 0 } };
	const struct pm_output_format *format = NULL;
	PM_TRY(pm_job_find_format(job, &format));
	if (format)
		return pm_error_new(PM_EUSAGE,
				    "a comparison of compiler profiles is a table, and cannot be "
				    "written as %s; name a .txt file",
				    format->name);
	pm_job_note_idle(job, for_stacks, "compiler profiles");
	return pm_job_check_source_filter(job);
}

struct pm_error *pm_job_diff_sources(struct pm_job *job, struct pm_input *before,
				     struct pm_input *after)
{
	PM_SCOPED(pm_compiler_comparison) comparison = { 0 };
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(check_settings(job));
	PM_TRY(pm_job_compare_sources(before, after, &comparison));
	pm_sort_with(comparison.functions.items, comparison.functions.count,
		     sizeof(*comparison.functions.items), compare_changes, &comparison);
	pm_buffer_printf(&text, "similarity: %.3f%% by line, %.3f%% by function\n",
			 100 * comparison.line_overlap, 100 * comparison.function_overlap);
	size_t changed = 0;
	PM_VECTOR_EACH(row, &comparison.functions) {
		if (change(&comparison, row) == 0)
			break;
		if (!changed++)
			pm_buffer_text(&text, "  before    after   change  function\n");
		if (changed <= CHANGES_SHOWN || pm_job_has(job, "verbose"))
			pm_buffer_printf(&text, "%7.2f%% %7.2f%% %+8.2f  %s\n",
					 percent(&comparison, row, 0), percent(&comparison, row, 1),
					 change(&comparison, row), row->title);
	}
	if (changed > CHANGES_SHOWN && !pm_job_has(job, "verbose"))
		pm_buffer_printf(&text, "and %zu more (-v lists all)\n", changed - CHANGES_SHOWN);
	return pm_job_save(job, &text);
}
