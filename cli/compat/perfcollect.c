#include "base/text.h"
#include "cli/collect/actions.h"
#include "cli/help.h"

#include <strings.h>

static const struct {
	const char *name;
	struct pm_error *(*run)(struct invocation *invocation);
	const char *usage;
	const char *help;
} actions[] = {
	{ "collect", action_collect, "NAME", "record until Ctrl-C, and write NAME.trace.zip" },
	{ "start", action_start, "NAME", "record in the background" },
	{ "stop", action_stop, "NAME", "end that, and write NAME.trace.zip" },
	{ "view", action_view, "ZIP", "show the samples or the events" },
	{ "install", action_install, "", "install the optional LTTng tools" },
	{ "livetrace", action_livetrace, "", "print LTTng's EventSource events as they happen" },
	{ "setenv", action_setenv, "", "open a shell in which .NET writes perf maps and events" },
};

static void put_help(struct pm_buffer *out)
{
	pm_buffer_text(out, "\nActions:\n");
	for (size_t i = 0; i < PM_COUNTOF(actions); i++)
		pm_buffer_printf(out, "  %-10s%-16s%s\n", actions[i].name, actions[i].usage,
				 actions[i].help);
	syntax_put_recording_help(out);
	syntax_put_flags("Flags for stop", syntax_stop_flags, out);
	syntax_put_flags("Flags for view", syntax_view_flags, out);
	syntax_put_flags("Flags for install", syntax_install_flags, out);
}

static struct pm_error *run(struct invocation *invocation)
{
	if (!invocation->argument_count)
		return pm_error_new(PM_EUSAGE, "name an action, as in `perfcollect collect NAME`; "
					       "-help lists them");
	const char *word = *invocation->arguments++;
	invocation->argument_count--;
	for (size_t i = 0; i < PM_COUNTOF(actions); i++) {
		if (!strcasecmp(word, actions[i].name))
			return actions[i].run(invocation);
	}
	if (pm_text_equal(word, "-h") || !strcasecmp(word + strspn(word, "-"), "help"))
		return help_print(invocation);
	if (!strcasecmp(word + strspn(word, "-"), "version"))
		return help_print_version(invocation);
	return pm_error_new(PM_EUSAGE, "there is no action '%s'; -help lists them", word);
}

const struct command command_perfcollect = {
	.name = "perfcollect",
	.summary = "Trace .NET and other programs for PerfView, as the perfcollect script does",
	.usage = "ACTION [NAME] [FLAGS]",
	.examples = "  perfcollect collect app -pid 1234 -collectsec 10\n"
		    "  perfcollect view app.trace.zip\n",
	.operands = OPERANDS_UNPARSED,
	.more_help = put_help,
	.run = run,
};
