#include "format/text_samples.h"

#include "job/format.h"
#include "job/output.h"
#include "job/pgo_flags.h"
#include "pgo/offset_counts.h"

/** The old total is added last, or the check for an empty input would see its counts. */
static struct pm_error *add_running_total(const struct pm_job *job,
					  struct pm_branch_profile *selected)
{
	const char *path = PM_OPTIONS(job->settings, pm_branch_options)->old_total;
	if (!path)
		return NULL;
	PM_AUTO(pm_input) input = NULL;
	PM_TRY(pm_input_open(path, &input));
	if (!pm_text_samples_recognize(input))
		return pm_error_new(
			PM_EREFUSED,
			"%s holds no text samples to add to; give the output another name", path);
	PM_SCOPED(pm_lines) lines = { .input = input };
	bool has_more;
	PM_TRY(pm_error_wrap(pm_text_samples_read(&lines, 1, selected), "%s", path));
	PM_TRY(pm_error_wrap(pm_text_samples_find_more(&lines, &has_more), "%s", path));
	if (has_more)
		return pm_error_new(PM_EREFUSED,
				    "%s has counts after its third block, which would be lost; "
				    "give the output another name",
				    path);
	return NULL;
}

/** Text samples are offsets, which need no more of the program than its name. */
static struct pm_error *settle(struct pm_settings *settings)
{
	settings->search.allows_missing_binaries = true;
	settings->pipeline.itrace.splits_ranges = true;
	return NULL;
}

static struct pm_error *write_samples(const struct pm_job *job, struct pm_pgo *pgo)
{
	PM_SCOPED(pm_branch_profile) counts = { 0 };
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(pm_offset_counts_select(pgo, &counts));
	PM_TRY(add_running_total(job, &counts));
	pm_offset_counts_finish(pgo, &counts);
	pm_text_samples_write(&counts, &text);
	return pm_job_save(job, &text);
}

const struct pm_output_format pm_output_text_samples = {
	.name = "text-samples",
	.read_by = "autofdo's --profiler=text",
	.settle = settle,
	.write_branches = write_samples,
};
