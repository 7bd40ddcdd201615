/* The text of --help, made from the command and flag tables. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "cli/command.h"

void help_put_overview(struct pm_buffer *out);
void help_put_command(const struct invocation *invocation, struct pm_buffer *out);
/** Prints the help of invocation->command. */
struct pm_error *help_print(const struct invocation *invocation);
/** Prints a drop-in's name with the version of perfmill. */
struct pm_error *help_print_version(const struct invocation *invocation);

/** @spelling is such as "-o, --output OUT". */
typedef void flag_visitor(void *context, const char *spelling, const char *help);
/** Visits each flag that the help shows. */
void help_visit_flags(const struct command *command, flag_visitor *visit, void *context);

#endif
