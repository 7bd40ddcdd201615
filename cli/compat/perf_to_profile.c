/* What pprof runs on a perf.data: `perf_to_profile -i INPUT -o TEMP -f`. */
#include "cli/flags.h"
#include "cli/help.h"
#include "format/pprof/write.h"
#include "job/load.h"

#include <unistd.h>

static const struct pm_flag flags[] = {
	{ "input", 'i', "FILE", "the recording" },
	{ "output", 'o', "FILE", "the profile to write; it is not gzipped" },
	{ "force", 'f', NULL, "overwrite an existing output" },
	{ "allow-unaligned-jit", 'j', NULL, "accepted for old scripts: such mappings always work" },
	{ "version", 0, NULL, "print the version" },
	{ 0 },
};

static struct pm_error *convert(struct pm_job *job)
{
	const char *path = pm_job_text(job, "output", NULL);
	if (!path)
		return pm_error_new(PM_EUSAGE,
				    "usage: perf_to_profile -i perf.data -o profile.pb [-f]");
	if (!pm_job_has(job, "force") && access(path, F_OK) == 0)
		return pm_error_new(PM_EREFUSED, "%s exists; add -f to overwrite it", path);
	/* pprof has the output open already, and would not see a file that replaced it. */
	job->output_flags = PM_OUTPUT_IN_PLACE;
	PM_TRY(pm_job_set(job, "perf-comments", ""));
	PM_TRY(pm_job_prepare(job));
	PM_AUTO(pm_output) output = NULL;
	PM_AUTO(pm_stack_profile) profile = NULL;
	PM_TRY(pm_job_open_output(job, &output));
	PM_TRY(pm_job_load_stacks(job, &profile));
	PM_TRY(pm_pprof_write(profile, PM_PPROF_PERF_TO_PROFILE, job->pipeline.jobs, output));
	return pm_job_commit(job, output);
}

static struct pm_error *run(struct invocation *invocation)
{
	struct pm_error *error = flags_parse(invocation);
	if (!error && pm_job_has(invocation->job, "help"))
		return help_print(invocation);
	if (!error && pm_job_has(invocation->job, "version"))
		return help_print_version(invocation);
	if (!error)
		error = convert(invocation->job);
	/* The original exits with 1 for bad usage too. */
	if (error)
		invocation->exit_status = EXIT_NO_RESULT;
	return error;
}

const struct command command_perf_to_profile = {
	.name = "perf_to_profile",
	.summary = "Convert perf.data for pprof, which runs this by itself",
	.usage = "-i INPUT -o OUTPUT [-f]",
	.examples = "  go tool pprof -top perf.data\n"
		    "  PERFMILL_STACK_DATA=ignore perf_to_profile -i perf.data -o profile.pb -f\n",
	.operands = OPERANDS_UNPARSED,
	.flags = { flags, pm_stack_flags, pm_search_flags, pm_filter_flags, pm_pipeline_flags },
	.run = run,
};
