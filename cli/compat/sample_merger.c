#include "cli/compat/autofdo/create.h"
#include "job/running_total.h"

#include <sys/stat.h>

static const struct autofdo_flag flags[] = {
	{ "binary", "data.binary", "binary", "the program; the file need not be there" },
	{ "profile", "data.profile", NULL, "the samples to add" },
	{ "profiles", "", NULL, "several such files, with commas between" },
	{ "output_file", "data.txt", "output", "the text samples to add them to" },
	{ "gcov_version", "" },
	{ "use_lbr", "true" },
	{ 0 },
};

static const struct autofdo_arguments syntax = { { flags, autofdo_sample_flags } };

static void put_flags(struct pm_buffer *out)
{
	autofdo_put_flags(&syntax, out);
}

static struct pm_error *run(struct invocation *invocation)
{
	struct pm_job *job = invocation->job;
	struct autofdo_arguments arguments = syntax;
	PM_TRY(autofdo_parse(invocation, &arguments));
	if (arguments.is_done)
		return NULL;
	PM_TRY(autofdo_add_inputs(job, autofdo_text(&arguments, "profiles"), ','));
	if (!job->inputs.count || autofdo_was_given(&arguments, "profile"))
		PM_TRY(pm_job_add_input(job, autofdo_text(&arguments, "profile"), 1));
	const char *total = autofdo_text(&arguments, "output_file");
	PM_AUTO_CLOSE int lock = -1;
	PM_TRY(pm_job_lock_new_total(job, total, &lock));
	struct stat status;
	if (stat(total, &status) == 0 && S_ISREG(status.st_mode) && status.st_size)
		PM_TRY(pm_job_set(job, "add-to", total));
	return autofdo_convert(&arguments, "text-samples");
}

const struct command command_sample_merger = {
	.name = "sample_merger",
	.summary = "Add a recording's counts to a file of text samples",
	.usage = "--binary=ELF --profile=perf.data --output_file=TOTAL",
	.examples = "  sample_merger --binary=app --profile=perf.data --output_file=app.txt\n",
	.operands = OPERANDS_UNPARSED,
	.more_help = put_flags,
	.run = run,
};
