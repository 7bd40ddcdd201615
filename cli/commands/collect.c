#include "cli/collect/actions.h"

const struct command command_collect = {
	.name = "collect",
	.summary = "Trace .NET and other programs into NAME.trace.zip, for PerfView",
	.usage = "NAME [FLAGS]",
	.examples = "  perfmill collect app -pid 1234 -collectsec 10\n"
		    "  perfmill collect waits -pid 1234 -threadtime\n"
		    "  perfmill collect probes -pid 1234 -sdt 'shop:*'\n",
	.operands = OPERANDS_UNPARSED,
	.more_help = syntax_put_recording_help,
	.run = action_collect,
};
