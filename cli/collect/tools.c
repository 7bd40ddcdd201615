/* view, install, livetrace and setenv. */
#include "base/file.h"
#include "cli/collect/actions.h"
#include "cli/flags.h"
#include "cli/help.h"
#include "cli/messages.h"
#include "collect/install.h"
#include "collect/lttng/viewer.h"

#include <errno.h>
#include <signal.h>
#include <strings.h>
#include <unistd.h>

extern const struct command command_report;

struct words {
	PM_VECTOR(char *) list;
};

static struct pm_error *add_word(struct pm_job *job, struct words *words, const char *start,
				 const char *end)
{
	char *word = pm_arena_printf(&job->arena, "%s%s", start, end);
	PM_TRY_ALLOC(word);
	return PM_VECTOR_PUSH(&words->list, word);
}

static struct pm_error *spell_report(struct pm_job *job, const char *path, struct words *words)
{
	const char *type = pm_job_text(job, "graphtype", "callee");
	bool is_caller = !strcasecmp(type, "caller");
	if (!is_caller && strcasecmp(type, "callee") != 0)
		return pm_error_new(PM_EUSAGE, "-graphtype takes caller or callee, not '%s'", type);
	PM_TRY(add_word(job, words, "-n", ""));
	PM_TRY(add_word(job, words, "--call-graph=graph,0.5,", is_caller ? "caller" : "callee"));
	if (pm_job_has(job, "processfilter"))
		PM_TRY(add_word(job, words, "--comm=", pm_job_text(job, "processfilter", "")));
	const char *const *more;
	size_t count;
	PM_TRY(pm_job_list(job, "perfopt", ' ', &more, &count));
	for (size_t i = 0; i < count; i++) {
		if (*more[i])
			PM_TRY(add_word(job, words, more[i], ""));
	}
	PM_TRY(add_word(job, words, "--", ""));
	PM_TRY(add_word(job, words, path, ""));
	return PM_VECTOR_PUSH(&words->list, NULL);
}

static struct pm_error *report(struct invocation *invocation, const char *path)
{
	PM_AUTO_FREE struct words words = { 0 };
	PM_TRY(spell_report(invocation->job, path, &words));
	invocation->command = &command_report;
	invocation->arguments = words.list.items;
	invocation->argument_count = (int)words.list.count - 1;
	PM_TRY(flags_parse(invocation));
	PM_TRY(pm_job_prepare(invocation->job));
	return command_report.run(invocation);
}

struct pm_error *action_view(struct invocation *invocation)
{
	struct pm_job *job = invocation->job;
	const char *path = NULL;
	PM_TRY(syntax_parse(invocation, syntax_view_flags, &path));
	if (pm_job_has(job, "help"))
		return help_print(invocation);
	if (!path)
		return pm_error_new(PM_EUSAGE, "name the trace.zip to view");
	const char *viewer = pm_job_text(job, "viewer", "perf");
	if (!strcasecmp(viewer, "perf"))
		return report(invocation, path);
	if (strcasecmp(viewer, "lttng") != 0)
		return pm_error_new(PM_EUSAGE, "-viewer takes perf or lttng, not '%s'", viewer);
	/* Ctrl-C is to end babeltrace, and to leave us to remove what we unpacked. */
	PM_AUTO_CLOSE int signal_fd = -1;
	PM_TRY(action_catch_signals(&signal_fd));
	return pm_viewer_print_archive(path);
}

/** The commands are a dry run's result, and otherwise a sign of progress. */
static void announce_command(void *context, const char *command)
{
	struct invocation *invocation = context;
	if (pm_job_has(invocation->job, "dry-run")) {
		PM_SCOPED(pm_buffer) line = { 0 };
		pm_buffer_printf(&line, "%s\n", command);
		pm_error_free(pm_output_save("-", 0, &line));
		return;
	}
	pm_notes_add(invocation->job->notes, PM_NOTE_SUMMARY, "running %s", command);
	messages_print_notes(invocation);
}

struct pm_error *action_install(struct invocation *invocation)
{
	struct pm_job *job = invocation->job;
	PM_TRY(syntax_parse(invocation, syntax_install_flags, NULL));
	if (pm_job_has(job, "help"))
		return help_print(invocation);
	signal(SIGCHLD, SIG_DFL); /* ignored, it would hide the package manager's exit status */
	return pm_install(&(struct pm_install_options){ pm_job_has(job, "dry-run"),
							announce_command, invocation, job->notes });
}

struct pm_error *action_livetrace(struct invocation *invocation)
{
	struct pm_job *job = invocation->job;
	PM_TRY(syntax_parse(invocation, syntax_recording_flags, NULL));
	if (pm_job_has(job, "help"))
		return help_print(invocation);
	if (pm_job_has(job, "dry-run"))
		return pm_error_new(PM_EUSAGE, "livetrace has no dry run");
	PM_SCOPED(pm_collect_options) options = { 0 };
	PM_TRY(syntax_read_options(job, "EventSource", &options));
	PM_AUTO_CLOSE int stop_fd = -1;
	PM_TRY(action_catch_signals(&stop_fd));
	pm_notes_add(job->notes, PM_NOTE_SUMMARY, "printing LTTng events; press Ctrl-C to stop");
	messages_print_notes(invocation);
	struct pm_error *error = pm_viewer_print_live(&options, stop_fd, job->notes);
	messages_print_notes(invocation);
	return error;
}

struct pm_error *action_setenv(struct invocation *invocation)
{
	static const char *const variables[][2] = {
		{ "COMPlus_PerfMapEnabled", "1" },
		{ "COMPlus_EnableEventLog", "1" },
		/* Without this, .NET 10.0.12 abandons its jitdump at the second record. */
		{ "COMPlus_PerfMapStubGranularity", "2" },
	};
	struct pm_job *job = invocation->job;
	PM_TRY(syntax_parse(invocation, (const struct pm_flag[]){ { 0 } }, NULL));
	if (pm_job_has(job, "help"))
		return help_print(invocation);
	for (size_t i = 0; i < PM_COUNTOF(variables); i++)
		PM_TRY_ALLOC(setenv(variables[i][0], variables[i][1], true) == 0);
	const char *shell = getenv("SHELL");
	if (!shell || !*shell)
		shell = "/bin/sh";
	pm_notes_add(job->notes, PM_NOTE_SUMMARY,
		     "in this shell .NET writes perf maps and LTTng events; `exit` leaves it");
	messages_print_notes(invocation);
	execlp(shell, shell, (char *)NULL);
	return pm_error_system(errno, "cannot run %s (set SHELL)", shell);
}
