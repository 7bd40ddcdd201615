#include "cli/compat/autofdo/create.h"

static const struct pm_flag flags[] = {
	{ "binary", 0, "data.binary", "the program that was recorded", AS_BINARY },
	{ "profile", 0, "perf.data", "the samples: a file, 'A;B' or @LIST", AS_OWN_TEXT(profile) },
	{ "gcov", 0, "fbdata.afdo", "the file to write", PM_AS_OUTPUT },
	{ "gcov_version", 0, "", "1, 2 or 3; by default what the binary's GCC reads",
	  PM_AS_GCOV_VERSION },
	{ 0 },
};

static struct pm_error *run(struct invocation *invocation)
{
	struct pm_settings *settings = &invocation->settings;
	PM_TRY(autofdo_add_inputs(settings, PM_OPTIONS(settings, autofdo_options)->profile, ';'));
	return autofdo_convert(invocation, &pm_output_gcov);
}

const struct drop_in drop_in_create_gcov = {
	.manual.name = "create_gcov",
	.manual.summary = "Make a profile for GCC's -fauto-profile",
	.manual.usage = "--binary=ELF --profile=perf.data --gcov=OUT",
	.manual.examples = "  create_gcov --binary=app --profile=perf.data --gcov=app.gcov\n",
	.manual.operands = PM_OPERANDS_NONE,
	.manual.flags = { flags, autofdo_sample_flags, autofdo_compiler_flags },
	.syntax = &autofdo_syntax,
	.run = run,
};
