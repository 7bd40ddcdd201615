/* The text of --help, made from the command and flag tables. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "cli/command.h"

void help_put_overview(struct pm_buffer *out);
void help_put_command(const struct invocation *invocation, struct pm_buffer *out);
/** Prints a command's help, for one that parses its own arguments. */
struct pm_error *help_print(const struct invocation *invocation);

#endif
