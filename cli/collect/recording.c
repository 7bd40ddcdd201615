/* collect, start and stop. */
#include "base/file.h"
#include "base/text.h"
#include "cli/collect/actions.h"
#include "cli/help.h"
#include "cli/messages.h"
#include "collect/background.h"
#include "collect/package.h"
#include "collect/session.h"
#include "os/folder.h"
#include "perfview/trace_zip.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

struct pm_error *action_catch_signals(int *out_fd)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGQUIT);
	sigaddset(&signals, SIGTERM);
	/* Under nohup, a terminal that closes is not to end the collection. */
	struct sigaction hangup;
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	/* Where SIGCHLD is ignored, the exit status of what we run would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	*out_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	return *out_fd < 0 ? pm_error_system(errno, "cannot wait for signals") : NULL;
}

/** Each thread of a target takes a descriptor for each CPU and event. */
static void allow_many_descriptors(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

static struct pm_error *name_archive(struct pm_job *job, const char *name, const char **out)
{
	if (!name || !*pm_text_base_name(name) || pm_text_equal(name, "-"))
		return pm_error_new(PM_EUSAGE,
				    "name the trace: NAME gives NAME" PM_TRACE_ZIP_ENDING);
	*out = pm_text_ends_with(name, PM_TRACE_ZIP_ENDING) ?
		       name :
		       pm_arena_printf(&job->arena, "%s" PM_TRACE_ZIP_ENDING, name);
	PM_TRY_ALLOC(*out);
	return NULL;
}

static struct pm_error *print_plan(struct pm_job *job, const struct pm_collect_options *options)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(pm_session_describe(options, job->notes, &text));
	return pm_output_save("-", 0, &text);
}

static void announce(struct invocation *invocation, const struct pm_collect_options *options,
		     const char *how_to_stop)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_buffer_text(&text, options->pids.count ? "pid " : "the whole system");
	PM_VECTOR_EACH(pid, &options->pids)
		pm_buffer_printf(&text, "%s%d", pid == options->pids.items ? "" : ", ", *pid);
	if (options->duration_s)
		pm_buffer_printf(&text, " for %" PRIu64 " s", options->duration_s);
	pm_notes_add(invocation->job->notes, PM_NOTE_SUMMARY, "collecting from %s; %s",
		     pm_buffer_string(&text), how_to_stop);
	messages_print_notes(invocation);
}

/** After an error other than PM_EEMPTY, the raw data is still worth keeping. */
static struct pm_error *package(struct invocation *invocation, const char *directory,
				const char *path, struct pm_output *output)
{
	struct pm_error *error = pm_package(directory, path, output, invocation->job->notes);
	if (error)
		messages_print_notes(invocation);
	return error;
}

static bool is_worth_keeping(const struct pm_error *error)
{
	return error && pm_error_code(error) != PM_EEMPTY;
}

static struct pm_error *collect_into(struct invocation *invocation,
				     const struct pm_collect_options *options,
				     const char *directory, int stop_fd)
{
	PM_AUTO(pm_session) session = NULL;
	PM_TRY(pm_session_start(options, directory, &session));
	announce(invocation, options, "press Ctrl-C to stop");
	pm_session_run(session, stop_fd);
	return NULL;
}

static struct pm_error *collect(struct invocation *invocation,
				const struct pm_collect_options *options, const char *path)
{
	PM_AUTO_CLOSE int stop_fd = -1;
	PM_TRY(action_catch_signals(&stop_fd));
	PM_AUTO(pm_output) output = NULL;
	PM_TRY(pm_output_open(path, PM_OUTPUT_PRIVATE, &output));
	PM_AUTO_FREE char *directory = NULL;
	PM_TRY(pm_folder_make_temporary(&directory));
	PM_AUTO(pm_error) error = collect_into(invocation, options, directory, stop_fd);
	if (!error && is_worth_keeping(error = package(invocation, directory, path, output)))
		return pm_error_new(pm_error_code(error),
				    "%s; the raw data is kept: finish it where there is room with "
				    "`perfmill stop NAME -from %s`",
				    pm_error_message(error), directory);
	pm_folder_remove(directory);
	return PM_MOVE(error);
}

typedef struct pm_error *recording_action(struct invocation *invocation,
					  const struct pm_collect_options *options,
					  const char *path);

static struct pm_error *parse_and_run(struct invocation *invocation, recording_action *action)
{
	struct pm_job *job = invocation->job;
	const char *name = NULL;
	PM_TRY(syntax_parse(invocation, syntax_recording_flags, &name));
	if (pm_job_has(job, "help"))
		return help_print(invocation);
	PM_SCOPED(pm_collect_options) options = { 0 };
	PM_TRY(syntax_read_options(job, PM_PRESET_DEFAULT, &options));
	if (pm_job_has(job, "dry-run"))
		return print_plan(job, &options);
	const char *path;
	PM_TRY(name_archive(job, name, &path));
	allow_many_descriptors();
	return action(invocation, &options, path);
}

struct pm_error *action_collect(struct invocation *invocation)
{
	return parse_and_run(invocation, collect);
}

/** Whoever started us may be waiting for a pipe to close, or may want to unmount its folder. */
static void leave_caller(void)
{
	PM_AUTO_CLOSE int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null_fd, fd);
	(void)!chdir("/");
}

/** Closes *@report_fd once the sources are recording. */
static struct pm_error *collect_behind(const struct pm_collect_options *options, int *report_fd)
{
	PM_AUTO_CLOSE int stop_fd = -1;
	PM_TRY(action_catch_signals(&stop_fd));
	PM_SCOPED(pm_background) background = { .lock_fd = -1 };
	PM_TRY(pm_background_create(&background));
	PM_AUTO(pm_session) session = NULL;
	struct pm_error *error = pm_session_start(options, background.data_path, &session);
	if (error) {
		pm_background_remove(&background);
		return error;
	}
	leave_caller();
	pm_error_free(pm_file_write(*report_fd, &(char){ PM_OK }, 1));
	pm_file_close(report_fd);
	pm_session_run(session, stop_fd);
	return NULL;
}

/** Its report is an error code, and then any message. */
static _Noreturn void become_collector(const struct pm_collect_options *options, int report_fd)
{
	setsid();
	for (int fd = STDERR_FILENO + 1; fd < 256; fd++) {
		if (fd != report_fd)
			close(fd);
	}
	PM_AUTO(pm_error) error = collect_behind(options, &report_fd);
	if (error) {
		PM_SCOPED(pm_buffer) report = { 0 };
		pm_buffer_printf(&report, "%c%s", pm_error_code(error), pm_error_message(error));
		pm_error_free(pm_file_write(report_fd, report.data, report.size));
	}
	_exit(error ? EXIT_NO_RESULT : EXIT_USABLE);
}

static struct pm_error *start(struct invocation *invocation,
			      const struct pm_collect_options *options, const char *path PM_UNUSED)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) != 0)
		return pm_error_system(errno, "cannot start");
	PM_AUTO_CLOSE int read_fd = ends[0];
	pid_t pid = fork();
	if (!pid) {
		pm_file_close(&read_fd);
		become_collector(options, ends[1]);
	}
	struct pm_error *error = pid < 0 ? pm_error_system(errno, "cannot start") : NULL;
	close(ends[1]);
	PM_TRY(error);
	char report[4 * PM_KIB] = "";
	size_t size = 0;
	PM_TRY(pm_file_read(read_fd, report, sizeof(report) - 1, &size));
	if (size && report[0] == PM_OK) {
		announce(invocation, options, "`stop NAME` writes NAME" PM_TRACE_ZIP_ENDING);
		return NULL;
	}
	waitpid(pid, NULL, 0);
	return size ? pm_error_new((enum pm_error_code)report[0], "%s", report + 1) :
		      pm_error_new(PM_ESYSTEM,
				   "the collecting process died; `stop NAME` clears up");
}

struct pm_error *action_start(struct invocation *invocation)
{
	return parse_and_run(invocation, start);
}

struct pm_error *action_stop(struct invocation *invocation)
{
	struct pm_job *job = invocation->job;
	const char *name = NULL;
	PM_TRY(syntax_parse(invocation, syntax_stop_flags, &name));
	if (pm_job_has(job, "help"))
		return help_print(invocation);
	const char *path;
	PM_TRY(name_archive(job, name, &path));
	PM_SCOPED(pm_background) background = { .lock_fd = -1 };
	const char *kept = pm_job_text(job, "from", NULL);
	if (!kept)
		PM_TRY(pm_background_stop(&background));
	PM_AUTO(pm_output) output = NULL;
	PM_AUTO(pm_error) error = pm_output_open(path, PM_OUTPUT_PRIVATE, &output);
	if (!error)
		error = package(invocation, kept ? kept : background.data_path, path, output);
	if (kept)
		return PM_MOVE(error);
	if (is_worth_keeping(error))
		return pm_error_new(
			pm_error_code(error),
			"%s; the raw data is kept in %s: run `stop` again where it can write",
			pm_error_message(error), background.path);
	pm_background_remove(&background);
	return PM_MOVE(error);
}
