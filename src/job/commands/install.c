#include "collect/install.h"

#include "job/command.h"
#include "job/job.h"

static const struct pm_flag flags[] = {
	{ "dry-run", 0, NULL, "show the commands, and change nothing",
	  PM_AS_SWITCH(pm_settings, is_dry_run) },
	{ "force", 0, NULL, "accepted; nothing is ever asked" },
	{ 0 },
};

/** The commands are a dry run's result, and otherwise a sign of progress. */
static void announce(void *context, const char *command)
{
	const struct pm_job *job = context;
	if (job->settings->is_dry_run) {
		PM_SCOPED(pm_buffer) line = { 0 };
		pm_buffer_printf(&line, "%s\n", command);
		pm_error_free(pm_output_save("-", 0, &line));
		return;
	}
	pm_notes_add(job->notes, PM_NOTE_SUMMARY, "running %s", command);
	pm_job_show_notes(job);
}

static struct pm_error *run(const struct pm_job *job)
{
	PM_TRY(pm_job_prepare_process(job, PM_NEED_CHILD_STATUS));
	return pm_install(&(struct pm_install_options){ job->settings->is_dry_run, announce,
							(void *)job, job->notes });
}

const struct pm_command pm_command_install = {
	.name = "install",
	.summary = "Install the optional LTTng tools that the distribution has",
	.usage = "[FLAGS]",
	.examples = "  perfmill install --dry-run\n"
		    "  sudo perfmill install\n",
	.operands = PM_OPERANDS_NONE,
	.has_perfcollect_syntax = true,
	.flags = { flags },
	.run = run,
};
