#include "cli/compat/autofdo/create.h"
#include "job/running_total.h"

#include <sys/stat.h>

static const struct pm_flag flags[] = {
	{ "binary", 0, "data.binary", "the program; the file need not be there", AS_BINARY },
	{ "profile", 0, "data.profile", "the samples to add", AS_OWN_TEXT(profile) },
	{ "profiles", 0, "", "several such files, with commas between", AS_OWN_TEXT(profiles) },
	{ "output_file", 0, "data.txt", "the text samples to add them to", PM_AS_OUTPUT },
	{ "gcov_version", 0, "" },
	{ "use_lbr", 0, "true" },
	{ 0 },
};

static struct pm_error *run(struct invocation *invocation)
{
	struct pm_settings *settings = &invocation->settings;
	const struct autofdo_options *options = PM_OPTIONS(settings, autofdo_options);
	PM_TRY(autofdo_add_inputs(settings, options->profiles, ','));
	if (!settings->inputs.count || PM_WAS_GIVEN(settings, autofdo_options, profile))
		PM_TRY(pm_settings_add_input(settings, options->profile, 1));
	const char *total = settings->output ? settings->output : "-";
	PM_AUTO_CLOSE int lock = -1;
	PM_TRY(pm_total_lock_new(total, invocation->notes, &lock));
	struct pm_branch_options *branches = PM_OPTIONS_TO_SET(settings, pm_branch_options);
	PM_TRY_ALLOC(branches);
	struct stat status;
	if (stat(total, &status) == 0 && S_ISREG(status.st_mode) && status.st_size)
		branches->old_total = total;
	return autofdo_convert(invocation, &pm_output_text_samples);
}

const struct drop_in drop_in_sample_merger = {
	.manual.name = "sample_merger",
	.manual.summary = "Add a recording's counts to a file of text samples",
	.manual.usage = "--binary=ELF --profile=perf.data --output_file=TOTAL",
	.manual.examples =
		"  sample_merger --binary=app --profile=perf.data --output_file=app.txt\n",
	.manual.operands = PM_OPERANDS_NONE,
	.manual.flags = { flags, autofdo_sample_flags },
	.syntax = &autofdo_syntax,
	.run = run,
};
