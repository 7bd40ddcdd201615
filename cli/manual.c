#include "cli/manual.h"

#include "cli/help.h"

/** Appends text so that roff takes none of it for a request. */
static void put_text(struct pm_buffer *out, const char *text)
{
	for (; *text; text++) {
		bool starts_line = out->size && out->data[out->size - 1] == '\n';
		if (starts_line && (*text == '.' || *text == '\''))
			pm_buffer_text(out, "\\&");
		if (*text == '\\')
			pm_buffer_text(out, "\\e");
		else if (*text == '-')
			pm_buffer_text(out, "\\-");
		else
			pm_buffer_char(out, *text);
	}
}

static void put_line(struct pm_buffer *out, const char *text)
{
	put_text(out, text);
	pm_buffer_char(out, '\n');
}

static void put_verbatim(struct pm_buffer *out, const char *heading, const char *lines)
{
	pm_buffer_printf(out, ".SH %s\n.nf\n", heading);
	put_text(out, lines + strspn(lines, "\n"));
	pm_buffer_text(out, ".fi\n");
}

static void put_title(struct pm_buffer *out, const char *page, const char *summary)
{
	pm_buffer_printf(out, ".TH %s 1 \"\" \"perfmill " PM_VERSION "\"\n.SH NAME\n", page);
	put_text(out, page);
	pm_buffer_text(out, " \\- ");
	put_line(out, summary);
}

static void put_flag(void *out, const char *spelling, const char *help)
{
	pm_buffer_text(out, ".TP\n");
	put_line(out, spelling);
	put_line(out, help);
}

void manual_put_command(const struct invocation *invocation, struct pm_buffer *out)
{
	const struct pm_command *command = invocation->command;
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_buffer_printf(&text, "%s%s", strchr(invocation->name, ' ') ? "perfmill-" : "",
			 command->name);
	put_title(out, pm_buffer_string(&text), command->summary);
	pm_buffer_printf(out, ".SH SYNOPSIS\n.B %s\n", invocation->name);
	put_line(out, command->usage);
	if (command->flags[0] && !invocation->syntax) {
		pm_buffer_text(out, ".SH OPTIONS\n");
		help_visit_flags(command, put_flag, out);
	}
	text.size = 0;
	help_put_details(invocation, &text);
	if (text.size)
		put_verbatim(out, "DETAILS", pm_buffer_string(&text));
	if (command->examples)
		put_verbatim(out, "EXAMPLES", command->examples);
	pm_buffer_text(out, ".SH SEE ALSO\n.BR perfmill (1)\n");
}

static void put_entry(struct pm_buffer *out, const char *prefix, const struct pm_command *command)
{
	pm_buffer_printf(out, ".TP\n.BR %s%s (1)\n", prefix, command->name);
	put_line(out, command->summary);
}

void manual_put_overview(struct pm_buffer *out)
{
	put_title(out, "perfmill", "turn Linux perf.data into profiles for people and compilers");
	pm_buffer_text(out, ".SH SYNOPSIS\n.B perfmill\nCOMMAND [FLAGS]\n");
	pm_buffer_text(out, ".SH COMMANDS\n");
	for (const struct pm_command *const *command = pm_command_table; *command; command++)
		put_entry(out, "perfmill\\-", *command);
	pm_buffer_text(out, ".SH DROP-INS\n");
	for (const struct drop_in *const *tool = drop_in_table; *tool; tool++)
		put_entry(out, "", &(*tool)->manual);
	pm_buffer_text(out, ".SH EXIT STATUS\n");
	put_flag(out, "0",
		 "The result is usable. What was skipped or repaired is on standard error.");
	put_flag(out, "1", "There is no usable result, or --strict met damage.");
	put_flag(out, "2", "Bad usage.");
	pm_buffer_text(out, ".SH ENVIRONMENT\n");
	put_flag(out, "PERFMILL_STACK_DATA",
		 "unwind (the default), ignore (as --no-unwind) or reject (as "
		 "--reject-stack-data).");
	put_flag(out, "DEBUGINFOD_URLS",
		 "Servers to ask for binaries and debug files. None by default.");
	put_flag(out, "TMPDIR", "Where scratch files go. The default is /var/tmp.");
	pm_buffer_text(out, ".SH SEE ALSO\n.BR perfmill\\-fleet (1)\n");
}
