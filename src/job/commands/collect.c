#include "collect/session.h"
#include "job/command.h"
#include "job/live/collection.h"
#include "os/folder.h"

static struct pm_error *collect_into(const struct pm_job *job,
				     const struct pm_collect_options *options,
				     const char *directory)
{
	PM_AUTO(pm_session) session = NULL;
	PM_TRY(pm_session_start(options, directory, &session));
	pm_collection_announce(job, options, "press Ctrl-C to stop");
	pm_session_run(session, *job->frontend->stop_fd);
	return NULL;
}

static struct pm_error *collect(const struct pm_job *job, const struct pm_collect_options *options,
				const char *path)
{
	PM_TRY(pm_job_prepare_process(job, PM_NEED_STOP_SIGNALS));
	PM_AUTO(pm_output) output = NULL;
	PM_TRY(pm_output_open(path, PM_OUTPUT_PRIVATE, &output));
	PM_AUTO_FREE char *directory = NULL;
	PM_TRY(pm_folder_make_temporary(&directory));
	PM_AUTO(pm_error) error = collect_into(job, options, directory);
	if (!error && pm_collection_can_be_retried(
			      error = pm_collection_package(job, directory, path, output)))
		return pm_error_new(pm_error_code(error),
				    "%s; the raw data is kept: finish it where there is room with "
				    "`perfmill stop NAME -from %s`",
				    pm_error_message(error), directory);
	pm_folder_remove(directory);
	return PM_MOVE(error);
}

static struct pm_error *run(const struct pm_job *job)
{
	return pm_collection_run(job, collect);
}

const struct pm_command pm_command_collect = {
	.name = "collect",
	.summary = "Trace .NET and other programs into NAME.trace.zip, for PerfView",
	.usage = "NAME [FLAGS]",
	.examples = "  perfmill collect app -pid 1234 -collectsec 10\n"
		    "  perfmill collect waits -pid 1234 -threadtime\n"
		    "  perfmill collect probes -pid 1234 -sdt 'shop:*'\n",
	.operands = PM_OPERANDS_NAME,
	.has_perfcollect_syntax = true,
	.flags = { pm_collect_flags },
	.more_help = pm_collect_flags_put_groups,
	.run = run,
};
