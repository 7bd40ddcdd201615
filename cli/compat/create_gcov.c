#include "cli/compat/autofdo/create.h"

static const struct autofdo_flag flags[] = {
	{ "binary", "data.binary", "binary", "the program that was recorded" },
	{ "profile", "perf.data", NULL, "the samples: a file, 'A;B' or @LIST" },
	{ "gcov", "fbdata.afdo", "output", "the file to write" },
	{ "gcov_version", "", "gcov-version", "1, 2 or 3; by default what the binary's GCC reads" },
	{ 0 },
};

static const struct autofdo_arguments syntax = { { flags, autofdo_sample_flags,
						   autofdo_source_flags } };

static void put_flags(struct pm_buffer *out)
{
	autofdo_put_flags(&syntax, out);
}

static struct pm_error *run(struct invocation *invocation)
{
	struct autofdo_arguments arguments = syntax;
	PM_TRY(autofdo_parse(invocation, &arguments));
	if (arguments.is_done)
		return NULL;
	PM_TRY(autofdo_add_inputs(invocation->job, autofdo_text(&arguments, "profile"), ';'));
	return autofdo_convert(&arguments, "gcov");
}

const struct command command_create_gcov = {
	.name = "create_gcov",
	.summary = "Make a profile for GCC's -fauto-profile",
	.usage = "--binary=ELF --profile=perf.data --gcov=OUT",
	.examples = "  create_gcov --binary=app --profile=perf.data --gcov=app.gcov\n",
	.operands = OPERANDS_UNPARSED,
	.more_help = put_flags,
	.run = run,
};
