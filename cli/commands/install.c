#include "cli/collect/actions.h"

static void put_help(struct pm_buffer *out)
{
	syntax_put_flags("Flags, with one dash or two", syntax_install_flags, out);
}

const struct command command_install = {
	.name = "install",
	.summary = "Install the optional LTTng tools that the distribution has",
	.usage = "[FLAGS]",
	.examples = "  perfmill install --dry-run\n"
		    "  sudo perfmill install\n",
	.operands = OPERANDS_UNPARSED,
	.more_help = put_help,
	.run = action_install,
};
