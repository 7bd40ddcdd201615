#include "cli/dispatch.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/flags.h"
#include "cli/help.h"
#include "cli/manual.h"
#include "cli/messages.h"
#include "cli/perfcollect_flags.h"
#include "cli/run.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

/** Makes the drop-in of this name, if there is one, the subject of @invocation. */
static const struct drop_in *select_drop_in(struct invocation *invocation, const char *name)
{
	const struct drop_in *const *tool = drop_in_table;
	while (*tool && !pm_text_equal((*tool)->manual.name, name))
		tool++;
	if (*tool) {
		invocation->command = &(*tool)->manual;
		invocation->syntax = (*tool)->syntax;
		invocation->name = (*tool)->manual.name;
	}
	return *tool;
}

/** Commands of perf that perfmill leaves to it, and the nearest thing that it has. */
static const struct {
	const char *name;
	const char *nearest;
} perf_commands[] = {
	{ "stat", "perfmill samples events, and does not count them" },
	{ "top", "or run `perfmill record`, then `perfmill report`" },
	{ "list", "`perfmill record -e` takes its names, and --dry-run tries them" },
};

static struct pm_error *unknown_command(const char *name)
{
	for (size_t i = 0; i < PM_COUNTOF(perf_commands); i++) {
		if (pm_text_equal(name, perf_commands[i].name))
			return pm_error_new(PM_EUSAGE,
					    "'%s' is a command of perf: run `perf %s`; %s", name,
					    name, perf_commands[i].nearest);
	}
	struct suggestion suggestion = { .typed = name };
	for (const struct pm_command *const *command = pm_command_table; *command; command++)
		suggestion_consider(&suggestion, (*command)->name);
	suggestion_consider(&suggestion, "help");
	suggestion_consider(&suggestion, "--help");
	suggestion_consider(&suggestion, "--version");
	if (suggestion.best)
		return pm_error_new(PM_EUSAGE, "there is no %s '%s'; did you mean '%s'?",
				    name[0] == '-' ? "flag" : "command", name, suggestion.best);
	return pm_error_new(PM_EUSAGE, "there is no command '%s'; --help lists them", name);
}

static struct pm_error *run_drop_in(struct invocation *invocation, const struct drop_in *tool)
{
	if (tool->syntax)
		PM_TRY(tool->syntax->parse(invocation));
	if (invocation->settings.wants_help || invocation->settings.wants_version)
		return help_print(invocation);
	return tool->run(invocation);
}

static struct pm_error *select_command(struct invocation *invocation, const char *name)
{
	invocation->command = pm_command_find(name);
	if (!invocation->command)
		return unknown_command(name);
	const char *full_name = pm_arena_printf(&invocation->settings.arena, "perfmill %s", name);
	PM_TRY_ALLOC(full_name);
	invocation->name = full_name;
	return NULL;
}

/** `help [COMMAND]`, and for the build `help --man FILE [COMMAND]`. */
static struct pm_error *run_help(struct invocation *invocation)
{
	const char *const *words = invocation->arguments;
	bool wants_manual = words[0] && words[1] && pm_text_equal(words[0], "--man");
	const char *name = words[wants_manual ? 2 : 0];
	if (name && !select_drop_in(invocation, name))
		PM_TRY(select_command(invocation, name));
	if (name && !wants_manual)
		return help_print(invocation);
	PM_SCOPED(pm_buffer) text = { 0 };
	if (name)
		manual_put_command(invocation, &text);
	else if (wants_manual)
		manual_put_overview(&text);
	else
		help_put_overview(&text);
	return pm_output_save(wants_manual ? words[1] : "-", 0, &text);
}

static struct pm_error *run_perfmill(struct invocation *invocation)
{
	const char *word = *invocation->arguments++;
	if (!word)
		return pm_error_new(PM_EUSAGE, "name a command, as in `perfmill convert perf.data "
					       "-o profile.pb.gz`; --help lists them");
	if (pm_text_equal(word, "help") || pm_text_equal(word, "--help") ||
	    pm_text_equal(word, "-h"))
		return run_help(invocation);
	if (pm_text_equal(word, "--version")) {
		PM_SCOPED(pm_buffer) text = { 0 };
		pm_buffer_text(&text, "perfmill " PM_VERSION "\n");
		return pm_output_save("-", 0, &text);
	}
	PM_TRY(select_command(invocation, word));
	const struct pm_command *command = invocation->command;
	PM_TRY(command->has_perfcollect_syntax ?
		       perfcollect_flags_parse(invocation, command) :
		       flags_parse(command, invocation->arguments, &invocation->settings));
	return run_command(invocation, command);
}

static bool has_lost_reader(const struct pm_error *error)
{
	struct pollfd output = { .fd = STDOUT_FILENO };
	return pm_error_code(error) == PM_ESYSTEM &&
	       strstr(pm_error_message(error), "standard output") && poll(&output, 1, 0) > 0 &&
	       (output.revents & (POLLERR | POLLHUP));
}

/**
 * A reader such as head leaves early, and that is no error to report. But the warnings hold for
 * what it took. Returns only if SIGPIPE was ignored or blocked by whoever started us.
 */
static void end_as_filters_do(const struct invocation *invocation)
{
	messages_print_notes(invocation, PM_NOTE_WARNING);
	if (signal(SIGPIPE, SIG_DFL) != SIG_IGN)
		raise(SIGPIPE);
	signal(SIGPIPE, SIG_IGN);
}

static void invocation_fini(struct invocation *invocation)
{
	pm_settings_fini(&invocation->settings);
	pm_notes_free(invocation->notes);
	pm_file_close(&invocation->signal_fd);
}

int dispatch(int argc, char **argv)
{
	if (argc < 1)
		return EXIT_BAD_USAGE;
	PM_SCOPED(invocation) invocation = { .name = "perfmill",
					     .arguments = (const char *const *)argv + 1,
					     .signal_fd = -1 };
	const struct drop_in *tool = select_drop_in(&invocation, pm_text_base_name(argv[0]));
	PM_AUTO(pm_error) error = pm_notes_new(&invocation.notes);
	if (!error)
		error = tool ? run_drop_in(&invocation, tool) : run_perfmill(&invocation);
	if (!error) {
		messages_print_notes(&invocation, PM_NOTE_SUMMARY);
		return invocation.exit_status;
	}
	if (has_lost_reader(error))
		end_as_filters_do(&invocation);
	messages_print_error(&invocation, error);
	if (invocation.exit_status)
		return invocation.exit_status;
	return pm_error_code(error) == PM_EUSAGE ? EXIT_BAD_USAGE : EXIT_NO_RESULT;
}
