#include "cli/help.h"

#include "base/text.h"
#include "cli/flags.h"

#define HELP_COLUMN 28

void help_put_overview(struct pm_buffer *out)
{
	pm_buffer_text(out,
		       "perfmill turns Linux perf.data into profiles for people and compilers.\n\n"
		       "Usage: perfmill COMMAND [FLAGS]\n\nCommands:\n");
	for (const struct command *const *command = command_table; *command; command++)
		pm_buffer_printf(out, "  %-10s%s\n", (*command)->name, (*command)->summary);
	pm_buffer_text(out, "\nDrop-in names of the same executable:\n");
	for (const struct command *const *command = drop_in_table; *command; command++)
		pm_buffer_printf(out, "  %-18s%s\n", (*command)->name, (*command)->summary);
	pm_buffer_text(out, "\nExample:\n  perfmill convert perf.data -o profile.pb.gz\n\n"
			    "`perfmill COMMAND --help` has the flags and more examples.\n");
}

static void visit_flag(const struct flag_tables *flags, const struct pm_flag *flag,
		       flag_visitor *visit, void *context)
{
	if (!flag->help || flags_by_name(flags, flag->name) != flag)
		return;
	PM_SCOPED(pm_buffer) spelling = { 0 };
	if (flag->letter && flags_by_letter(flags, flag->letter) == flag)
		pm_buffer_printf(&spelling, "-%c, ", flag->letter);
	pm_buffer_printf(&spelling, "--%s", flag->name);
	if (flag->argument && pm_text_starts_with(flag->argument, "[ "))
		pm_buffer_printf(&spelling, " [%s", flag->argument + 2);
	else if (flag->argument && flag->argument[0] == '[')
		pm_buffer_printf(&spelling, "[=%s", flag->argument + 1);
	else if (flag->argument)
		pm_buffer_printf(&spelling, " %s", flag->argument);
	visit(context, pm_buffer_string(&spelling), flag->help);
}

void help_visit_flags(const struct command *command, flag_visitor *visit, void *context)
{
	const struct flag_tables flags = flags_of(command);
	for (size_t i = 0; i < flags.count; i++) {
		bool is_repeat = false;
		for (size_t earlier = 0; earlier < i; earlier++)
			is_repeat |= flags.tables[earlier] == flags.tables[i];
		for (const struct pm_flag *flag = flags.tables[i]; !is_repeat && flag->name; flag++)
			visit_flag(&flags, flag, visit, context);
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

void help_put_command(const struct invocation *invocation, struct pm_buffer *out)
{
	const struct command *command = invocation->command;
	pm_buffer_printf(out, "Usage: %s %s\n\n%s.\n", invocation->name, command->usage,
			 command->summary);
	if (command->flags[0]) {
		pm_buffer_text(out, "\nFlags:\n");
		help_visit_flags(command, put_flag, out);
	}
	if (command->more_help)
		command->more_help(out);
	if (command->examples)
		pm_buffer_printf(out, "\nExamples:\n%s", command->examples);
}

struct pm_error *help_print(const struct invocation *invocation)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	help_put_command(invocation, &text);
	return pm_output_save("-", 0, &text);
}

struct pm_error *help_print_version(const struct invocation *invocation)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_buffer_printf(&text, "%s (perfmill " PM_VERSION ")\n", invocation->name);
	return pm_output_save("-", 0, &text);
}
