/* Forks a collector, which reports through a pipe: an error code, and then any message. */
#include "base/file.h"
#include "collect/background.h"
#include "collect/session.h"
#include "job/command.h"
#include "job/live/collection.h"
#include "os/folder.h"
#include "os/signals.h"
#include "perfview/trace_zip.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

/** Whoever started us may be waiting for a pipe to close, or may want to unmount its folder. */
static void leave_caller(void)
{
	PM_AUTO_CLOSE int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null_fd, fd);
	(void)!chdir("/");
}

/** Closes *@report_fd once the sources are recording. */
static struct pm_error *collect_in_background(const struct pm_collect_options *options,
					      int *report_fd)
{
	PM_AUTO_CLOSE int stop_fd = -1;
	PM_TRY(pm_signals_catch_stop(&stop_fd));
	PM_SCOPED(pm_background) background = { .lock_fd = -1 };
	PM_TRY(pm_background_create(&background));
	PM_AUTO(pm_session) session = NULL;
	struct pm_error *error = pm_session_start(options, background.data_path, &session);
	if (error) {
		pm_folder_remove(background.path);
		return error;
	}
	leave_caller();
	pm_error_free(pm_file_write(*report_fd, &(char){ PM_OK }, 1));
	pm_file_close(report_fd);
	pm_session_run(session, stop_fd);
	return NULL;
}

static _Noreturn void become_collector(const struct pm_collect_options *options, int report_fd)
{
	/* A second fork, so that a program which calls the library is left with no child. */
	if (fork() != 0)
		_exit(0);
	setsid();
	for (int fd = STDERR_FILENO + 1; fd < report_fd; fd++)
		close(fd);
	closefrom(report_fd + 1);
	PM_AUTO(pm_error) error = collect_in_background(options, &report_fd);
	if (error) {
		PM_SCOPED(pm_buffer) report = { 0 };
		pm_buffer_printf(&report, "%c%s", pm_error_code(error), pm_error_message(error));
		pm_error_free(pm_file_write(report_fd, report.data, report.size));
	}
	_exit(error != NULL);
}

static struct pm_error *start(const struct pm_job *job, const struct pm_collect_options *options,
			      const char *path PM_UNUSED)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) != 0)
		return pm_error_system(errno, "cannot start");
	PM_AUTO_CLOSE int read_fd = ends[0];
	pid_t pid = fork();
	if (!pid)
		become_collector(options, ends[1]);
	struct pm_error *error = pid < 0 ? pm_error_system(errno, "cannot start") : NULL;
	close(ends[1]);
	PM_TRY(error);
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	char report[4 * PM_KIB] = "";
	size_t size = 0;
	PM_TRY(pm_file_read(read_fd, report, sizeof(report) - 1, &size));
	if (!size)
		return pm_error_new(PM_ESYSTEM,
				    "the collecting process died; `stop NAME` clears up");
	if (report[0] != PM_OK)
		return pm_error_new((enum pm_error_code)report[0], "%s", report + 1);
	pm_collection_announce(job, options, "`stop NAME` writes NAME" PM_TRACE_ZIP_ENDING);
	return NULL;
}

static struct pm_error *run(const struct pm_job *job)
{
	return pm_collection_run(job, start);
}

const struct pm_command pm_command_start = {
	.name = "start",
	.summary = "Begin tracing .NET and other programs in the background, until `perfmill stop`",
	.usage = "NAME [FLAGS]",
	.examples = "  perfmill start app -pid 1234\n"
		    "  perfmill stop app\n",
	.operands = PM_OPERANDS_NAME,
	.has_perfcollect_syntax = true,
	.flags = { pm_collect_flags },
	.more_help = pm_collect_flags_put_groups,
	.run = run,
};
