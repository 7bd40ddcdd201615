#include "cli/collect/actions.h"

static void put_help(struct pm_buffer *out)
{
	syntax_put_flags("Flags, with one dash or two", syntax_view_flags, out);
}

const struct command command_view = {
	.name = "view",
	.summary = "Show the samples or the events of a trace.zip",
	.usage = "ZIP [FLAGS]",
	.examples = "  perfmill view app.trace.zip -graphtype caller | less\n"
		    "  perfmill view app.trace.zip -viewer lttng | grep GCStart\n",
	.operands = OPERANDS_UNPARSED,
	.more_help = put_help,
	.run = action_view,
};
