/* What pprof runs on a perf.data: `perf_to_profile -i INPUT -o TEMP -f`. */
#include "cli/flags.h"
#include "cli/help.h"
#include "cli/run.h"
#include "job/format.h"

#include <unistd.h>

struct converter_options {
	bool overwrites;
};

static PM_DEFINE_OPTIONS(converter_options, false);

static const struct pm_flag flags[] = {
	{ "input", 'i', "FILE", "the recording", PM_AS_INPUT },
	{ "output", 'o', "FILE", "the profile to write; it is not gzipped", PM_AS_OUTPUT },
	{ "force", 'f', NULL, "overwrite an existing output",
	  PM_AS_SWITCH(converter_options, overwrites) },
	{ "allow-unaligned-jit", 'j', NULL, "accepted for old scripts: such mappings always work" },
	{ "version", 0, NULL, "print the version", PM_AS_SWITCH(pm_settings, wants_version) },
	{ 0 },
};

static struct pm_error *convert(struct invocation *invocation)
{
	struct pm_settings *settings = &invocation->settings;
	PM_TRY(flags_parse(invocation->command, invocation->arguments, settings));
	if (settings->wants_help || settings->wants_version)
		return help_print(invocation);
	if (!settings->output)
		return pm_error_new(PM_EUSAGE,
				    "usage: perf_to_profile -i perf.data -o profile.pb [-f]");
	if (!PM_OPTIONS(settings, converter_options)->overwrites &&
	    access(settings->output, F_OK) == 0)
		return pm_error_new(PM_EREFUSED, "%s exists; add -f to overwrite it",
				    settings->output);
	/* pprof has the output open already, and would not see a file that replaced it. */
	settings->output_flags = PM_OUTPUT_IN_PLACE;
	settings->adds_perf_comments = true;
	settings->format = &pm_output_pprof_plain;
	return run_command(invocation, &pm_command_convert);
}

static struct pm_error *run(struct invocation *invocation)
{
	struct pm_error *error = convert(invocation);
	/* The original exits with 1 for bad usage too. */
	if (error)
		invocation->exit_status = EXIT_NO_RESULT;
	return error;
}

const struct drop_in drop_in_perf_to_profile = {
	.manual.name = "perf_to_profile",
	.manual.summary = "Convert perf.data for pprof, which runs this by itself",
	.manual.usage = "-i INPUT -o OUTPUT [-f]",
	.manual.examples =
		"  go tool pprof -top perf.data\n"
		"  PERFMILL_STACK_DATA=ignore perf_to_profile -i perf.data -o profile.pb -f\n",
	.manual.flags = { flags, pm_stack_flags, pm_search_flags, pm_filter_flags,
			  pm_pipeline_flags },
	.run = run,
};
