#include "format/text_samples.h"

#include "job/convert.h"
#include "job/load_branches.h"
#include "pgo/offset_counts.h"

/** The file of the "add-to" setting joins last, so that it cannot hide an input that is empty. */
static struct pm_error *add_running_total(struct pm_job *job, struct pm_branch_profile *selected)
{
	const char *path = pm_job_text(job, "add-to", NULL);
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

static struct pm_error *write_samples(struct pm_job *job)
{
	if (job->search.binary_count > 1)
		return pm_error_new(PM_EUSAGE,
				    "text samples are about one binary; give one --binary");
	PM_SCOPED(pm_pgo) pgo = { 0 };
	PM_SCOPED(pm_branch_profile) counts = { 0 };
	PM_SCOPED(pm_buffer) text = { 0 };
	job->search.allows_missing_binaries = true;
	PM_TRY(pm_job_load_branches(job, NULL, &pgo, NULL));
	PM_TRY(pm_offset_counts_select(&pgo, &counts));
	PM_TRY(add_running_total(job, &counts));
	pm_offset_counts_finish(&pgo, &counts);
	pm_text_samples_write(&counts, &text);
	return pm_job_save(job, &text);
}

const struct pm_output_format pm_output_text_samples = {
	.name = "text-samples",
	.read_by = "autofdo's --profiler=text",
	.write = write_samples,
};
