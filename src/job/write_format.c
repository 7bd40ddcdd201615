#include "job/write_format.h"

#include "job/compiler_profile.h"
#include "job/load_branches.h"
#include "job/load_digest.h"
#include "job/output.h"

struct ending {
	const struct pm_job *job;
	struct pm_output *output;
	struct pm_stack_profile **profile;
};

/** Replacing a file waits for the disk, and freeing a large profile takes about as long. */
static struct pm_error *commit_or_free(void *context, size_t task, unsigned worker PM_UNUSED)
{
	const struct ending *ending = context;
	if (task == 0)
		return pm_job_commit(ending->job, ending->output);
	pm_stack_profile_free(PM_MOVE(*ending->profile));
	return NULL;
}

static struct pm_error *write_stacks(const struct pm_job *job,
				     const struct pm_output_format *format)
{
	PM_AUTO(pm_output) output = NULL;
	PM_AUTO(pm_stack_profile) profile = NULL;
	PM_SCOPED(pm_branch_set) branches = { 0 };
	PM_TRY(pm_job_open_output(job, &output));
	if (format->write_stacks) {
		PM_TRY(pm_job_load_stacks(job, &profile));
		PM_TRY(format->write_stacks(job, profile, output));
	} else {
		PM_TRY(pm_stack_profile_new(&profile));
		PM_TRY(pm_job_load_counts(job, profile, &branches));
		PM_TRY(format->write_counts(job, profile, &branches, output));
	}
	return pm_parallel_for(job->pipeline.jobs, 2, commit_or_free,
			       &(struct ending){ job, output, &profile });
}

static struct pm_error *write_recording(const struct pm_job *job,
					const struct pm_output_format *format)
{
	const pm_weighted_inputs *inputs = &job->settings->inputs;
	if (inputs->count != 1 || inputs->items[0].weight > 1)
		return pm_error_new(PM_EUSAGE,
				    "%s output holds one timeline, so it is made from one input "
				    "without a weight; convert each input by itself, or add "
				    "recordings up in a pprof file or a digest",
				    format->name);
	PM_AUTO(pm_input) input = NULL;
	PM_AUTO(pm_output) output = NULL;
	PM_TRY(pm_job_open_recording(job, pm_job_input_path(job), &input));
	PM_TRY(pm_job_open_output(job, &output));
	PM_TRY(format->write_recording(job, input, output));
	return pm_job_commit(job, output);
}

struct pm_error *pm_job_write_format(const struct pm_job *job,
				     const struct pm_output_format *format)
{
	PM_TRY(pm_job_check_output(job, format->is_binary));
	if (format->write_stacks || format->write_counts)
		return write_stacks(job, format);
	if (format->write_recording)
		return write_recording(job, format);
	if (!format->write_branches)
		return pm_job_write_compiler_profile(job, format->compiler_profile);
	PM_SCOPED(pm_pgo) pgo = { 0 };
	PM_TRY(pm_job_load_branches(job, NULL, &pgo, NULL));
	return format->write_branches(job, &pgo);
}
