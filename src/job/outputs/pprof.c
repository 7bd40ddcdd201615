#include "format/pprof/write.h"
#include "job/format.h"
#include "job/output.h"
#include "job/weights.h"
#include "pgo/go_calls.h"
#include "pgo/use_hint.h"

static struct pm_error *prepare_for_go(const struct pm_job *job, struct pm_stack_profile *profile)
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

static bool is_for_go(const char *path)
{
	return pm_path_ends_with(path, ".pgo");
}

/** Go looks only at the innermost two frames of a stack, which should be its own. */
static struct pm_error *settle(struct pm_settings *settings)
{
	settings->drops_kernel_frames |= is_for_go(settings->output);
	return NULL;
}

static struct pm_error *write_pprof(const struct pm_job *job, struct pm_stack_profile *profile,
				    struct pm_output *output)
{
	if (!is_for_go(job->output))
		return pm_pprof_write(profile, PM_PPROF_STANDARD, job->pipeline.jobs, output);
	PM_TRY(prepare_for_go(job, profile));
	pm_note_go_use(job->notes, job->output);
	return pm_pprof_write(profile, PM_PPROF_MAIN_EVENT, job->pipeline.jobs, output);
}

const struct pm_output_format pm_output_pprof = {
	.name = "pprof",
	.read_by = "pprof, Pyroscope, Parca, go build -pgo",
	.endings = { ".pb.gz", ".pprof", ".pgo", ".pprof.gz" },
	.is_binary = true,
	.settle = settle,
	.write_stacks = write_pprof,
};

static struct pm_error *write_plain(const struct pm_job *job, struct pm_stack_profile *profile,
				    struct pm_output *output)
{
	return pm_pprof_write(profile, PM_PPROF_PERF_TO_PROFILE, job->pipeline.jobs, output);
}

/** What perf_to_profile writes. */
const struct pm_output_format pm_output_pprof_plain = { "pprof", .write_stacks = write_plain };
