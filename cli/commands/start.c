#include "cli/collect/actions.h"

const struct command command_start = {
	.name = "start",
	.summary = "Begin tracing .NET and other programs in the background, until `perfmill stop`",
	.usage = "NAME [FLAGS]",
	.examples = "  perfmill start app -pid 1234\n"
		    "  perfmill stop app\n",
	.operands = OPERANDS_UNPARSED,
	.more_help = syntax_put_recording_help,
	.run = action_start,
};
