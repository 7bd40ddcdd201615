#include "base/parallel.h"
#include "format/pprof/write.h"
#include "job/convert.h"
#include "job/single_event.h"
#include "profile/go_calls.h"

static struct pm_error *prepare_for_go(struct pm_job *job, struct pm_stack_profile *profile)
{
	uint32_t event = pm_job_single_event(job, profile);
	if (!pm_go_has_start_lines(profile))
		return pm_error_new(PM_EEMPTY,
				    "no sampled function has a start line, so Go would reject the "
				    "profile; give --binary the program built without -ldflags=-w, "
				    "and leave out --no-inline");
	PM_TRY(pm_go_drop_wrappers(profile));
	if (!pm_go_has_calls(profile, event))
		return pm_error_new(
			PM_EEMPTY,
			"no sample says which function called the sampled one, so Go "
			"would have no call to optimize; record with `perfmill record -g`");
	return NULL;
}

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

static struct pm_error *write_pprof(struct pm_job *job)
{
	/* Go looks only at the innermost two frames of a stack, and at one event. */
	bool is_for_go = pm_job_output_ends_with(job, ".pgo");
	if (is_for_go)
		PM_TRY(pm_job_set(job, "no-kernel", ""));
	PM_AUTO(pm_output) output = NULL;
	PM_AUTO(pm_stack_profile) profile = NULL;
	PM_TRY(pm_job_open_output(job, &output));
	PM_TRY(pm_job_load_stacks(job, &profile));
	if (is_for_go)
		PM_TRY(prepare_for_go(job, profile));
	PM_TRY(pm_pprof_write(profile, is_for_go ? PM_PPROF_MAIN_EVENT : PM_PPROF_STANDARD,
			      job->pipeline.jobs, output));
	return pm_parallel_for(job->pipeline.jobs, 2, commit_or_free,
			       &(struct ending){ job, output, &profile });
}

const struct pm_output_format pm_output_pprof = {
	.name = "pprof",
	.read_by = "pprof, Pyroscope, Parca, go build -pgo",
	.endings = { ".pb.gz", ".pprof", ".pgo", ".pprof.gz" },
	.is_binary = true,
	.write = write_pprof,
};
