/* perfcollect's syntax: flags with one dash or two, in any case, before or after NAME. */
#ifndef CLI_PERFCOLLECT_FLAGS_H
#define CLI_PERFCOLLECT_FLAGS_H

#include "cli/invocation.h"

/**
 * Takes the invocation's arguments as the flags and the operand of @command. Under the name
 * perfcollect, a word that @command does not take only gets a warning, as in that script.
 */
struct pm_error *perfcollect_flags_parse(struct invocation *invocation,
					 const struct pm_command *command);

#endif
