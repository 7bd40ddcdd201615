#include "base/text.h"
#include "cli/help.h"
#include "cli/messages.h"
#include "cli/perfcollect_flags.h"
#include "cli/run.h"
#include "job/commands/view.h"

#include <errno.h>
#include <strings.h>
#include <unistd.h>

/** It replaces this process, so it is no command that the library could run. */
static const struct pm_command setenv_action = { "setenv", .operands = PM_OPERANDS_NONE };

static const struct {
	const struct pm_command *command;
	const char *usage;
	const char *help;
} actions[] = {
	{ &pm_command_collect, "NAME", "record until Ctrl-C, and write NAME.trace.zip" },
	{ &pm_command_start, "NAME", "record in the background" },
	{ &pm_command_stop, "NAME", "end that, and write NAME.trace.zip" },
	{ &pm_command_view, "ZIP", "show the samples or the events" },
	{ &pm_command_install, "", "install the optional LTTng tools" },
	{ &pm_command_livetrace, "", "print LTTng's EventSource events as they happen" },
	{ &setenv_action, "", "open a shell in which .NET writes perf maps and events" },
};

static void put_help(struct pm_buffer *out)
{
	pm_buffer_text(out, "\nActions:\n");
	for (size_t i = 0; i < PM_COUNTOF(actions); i++)
		pm_buffer_printf(out, "  %-10s%-16s%s\n", actions[i].command->name,
				 actions[i].usage, actions[i].help);
	help_put_flags("Flags for recording, with one dash or two", &pm_command_collect, out);
	pm_command_collect.more_help(out);
	help_put_flags("Flags for stop", &pm_command_stop, out);
	help_put_flags("Flags for view", &pm_command_view, out);
	help_put_flags("Flags for install", &pm_command_install, out);
}

static struct pm_error *become_shell(struct invocation *invocation)
{
	static const char *const variables[][2] = {
		{ "COMPlus_PerfMapEnabled", "1" },
		{ "COMPlus_EnableEventLog", "1" },
		/* Without this, .NET 10.0.12 abandons its jitdump at the second record. */
		{ "COMPlus_PerfMapStubGranularity", "2" },
	};
	for (size_t i = 0; i < PM_COUNTOF(variables); i++)
		PM_TRY_ALLOC(setenv(variables[i][0], variables[i][1], true) == 0);
	const char *shell = getenv("SHELL");
	if (!shell || !*shell)
		shell = "/bin/sh";
	pm_notes_add(invocation->notes, PM_NOTE_SUMMARY,
		     "in this shell .NET writes perf maps and LTTng events; `exit` leaves it");
	messages_print_notes(invocation, PM_NOTE_SUMMARY);
	execlp(shell, shell, (char *)NULL);
	return pm_error_system(errno, "cannot run %s (set SHELL)", shell);
}

static struct pm_error *run(struct invocation *invocation)
{
	const char *word = *invocation->arguments++;
	if (!word)
		return pm_error_new(PM_EUSAGE, "name an action, as in `perfcollect collect NAME`; "
					       "-help lists them");
	for (size_t i = 0; i < PM_COUNTOF(actions); i++) {
		const struct pm_command *command = actions[i].command;
		if (strcasecmp(word, command->name) != 0)
			continue;
		PM_TRY(perfcollect_flags_parse(invocation, command));
		if (command == &setenv_action && !invocation->settings.wants_help)
			return become_shell(invocation);
		return run_command(invocation, command);
	}
	invocation->settings.wants_version = !strcasecmp(word + strspn(word, "-"), "version");
	if (invocation->settings.wants_version || pm_text_equal(word, "-h") ||
	    !strcasecmp(word + strspn(word, "-"), "help"))
		return help_print(invocation);
	return pm_error_new(PM_EUSAGE, "there is no action '%s'; -help lists them", word);
}

const struct drop_in drop_in_perfcollect = {
	.manual.name = "perfcollect",
	.manual.summary =
		"Trace .NET and other programs for PerfView, as the perfcollect script does",
	.manual.usage = "ACTION [NAME] [FLAGS]",
	.manual.examples = "  perfcollect collect app -pid 1234 -collectsec 10\n"
			   "  perfcollect view app.trace.zip\n",
	.manual.more_help = put_help,
	.run = run,
};
