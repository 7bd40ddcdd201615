#include "cli/help.h"

#include "base/text.h"
#include "cli/flags.h"

#define HELP_COLUMN 28

void help_put_overview(struct pm_buffer *out)
{
	pm_buffer_text(out,
		       "perfmill turns Linux perf.data into profiles for people and compilers.\n\n"
		       "Usage: perfmill COMMAND [FLAGS]\n\nCommands:\n");
	for (const struct pm_command *const *command = pm_command_table; *command; command++)
		pm_buffer_printf(out, "  %-10s%s\n", (*command)->name, (*command)->summary);
	pm_buffer_text(out, "\nDrop-in names of the same executable:\n");
	for (const struct drop_in *const *tool = drop_in_table; *tool; tool++)
		pm_buffer_printf(out, "  %-18s%s\n", (*tool)->manual.name, (*tool)->manual.summary);
	pm_buffer_text(out, "\nExample:\n  perfmill convert perf.data -o profile.pb.gz\n\n"
			    "`perfmill COMMAND --help` has the flags and more examples.\n");
}

static void spell(const struct pm_flag_tables *flags, const struct pm_flag *flag, bool has_one_dash,
		  struct pm_buffer *out)
{
	if (!has_one_dash && flag->letter && flags_by_letter(flags, flag->letter) == flag)
		pm_buffer_printf(out, "-%c, ", flag->letter);
	pm_buffer_printf(out, "%s%s", has_one_dash ? "-" : "--", flag->name);
	if (flag->argument && pm_text_starts_with(flag->argument, "[ "))
		pm_buffer_printf(out, " [%s", flag->argument + 2);
	else if (flag->argument && flag->argument[0] == '[')
		pm_buffer_printf(out, "[=%s", flag->argument + 1);
	else if (flag->argument)
		pm_buffer_printf(out, " %s", flag->argument);
}

void help_visit_flags(const struct pm_command *command, flag_visitor *visit, void *context)
{
	struct pm_flag_tables flags = flags_of(command);
	/* perfcollect's help has one list for each action, and each would repeat -quiet. */
	if (command->has_perfcollect_syntax)
		flags.count = 1;
	PM_FLAGS_EACH(flag, &flags) {
		if (!flag->help || pm_flag_tables_find(&flags, flag->name) != flag)
			continue;
		PM_SCOPED(pm_buffer) spelling = { 0 };
		spell(&flags, flag, command->has_perfcollect_syntax, &spelling);
		visit(context, pm_buffer_string(&spelling), flag->help);
	}
}

static void put_flag(void *context, const char *spelling, const char *help)
{
	struct pm_buffer *out = context;
	size_t start = out->size;
	pm_buffer_printf(out, "%s%s", pm_text_starts_with(spelling, "--") ? "      " : "  ",
			 spelling);
	size_t width = out->size - start;
	if (width + 2 > HELP_COLUMN) {
		pm_buffer_char(out, '\n');
		width = 0;
	}
	pm_buffer_fill(out, ' ', HELP_COLUMN - width);
	pm_buffer_printf(out, "%s\n", help);
}

void help_put_flags(const char *heading, const struct pm_command *command, struct pm_buffer *out)
{
	pm_buffer_printf(out, "\n%s:\n", heading);
	help_visit_flags(command, put_flag, out);
}

void help_put_details(const struct invocation *invocation, struct pm_buffer *out)
{
	if (invocation->syntax)
		invocation->syntax->put_flags(invocation->command, out);
	if (invocation->command->more_help)
		invocation->command->more_help(out);
}

struct pm_error *help_print(const struct invocation *invocation)
{
	const struct pm_command *command = invocation->command;
	PM_SCOPED(pm_buffer) text = { 0 };
	if (invocation->settings.wants_version && !invocation->settings.wants_help) {
		pm_buffer_printf(&text, "%s (perfmill " PM_VERSION ")\n", invocation->name);
		return pm_output_save("-", 0, &text);
	}
	pm_buffer_printf(&text, "Usage: %s %s\n\n%s.\n", invocation->name, command->usage,
			 command->summary);
	if (command->flags[0] && !invocation->syntax)
		help_put_flags(command->has_perfcollect_syntax ? "Flags, with one dash or two" :
								 "Flags",
			       command, &text);
	help_put_details(invocation, &text);
	if (command->examples)
		pm_buffer_printf(&text, "\nExamples:\n%s", command->examples);
	return pm_output_save("-", 0, &text);
}
