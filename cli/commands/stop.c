#include "cli/collect/actions.h"

static void put_help(struct pm_buffer *out)
{
	syntax_put_flags("Flags, with one dash or two", syntax_stop_flags, out);
}

const struct command command_stop = {
	.name = "stop",
	.summary = "End the collection that `start` began, and write NAME.trace.zip",
	.usage = "NAME [FLAGS]",
	.examples = "  perfmill stop app\n",
	.operands = OPERANDS_UNPARSED,
	.more_help = put_help,
	.run = action_stop,
};
