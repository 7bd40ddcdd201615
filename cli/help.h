/* The text of --help, made from the command and flag tables. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "cli/invocation.h"

void help_put_overview(struct pm_buffer *out);
/** Lists the flags of @command under @heading. */
void help_put_flags(const char *heading, const struct pm_command *command, struct pm_buffer *out);
/** Appends what the help has besides our own kind of flags and the examples. */
void help_put_details(const struct invocation *invocation, struct pm_buffer *out);
/** Prints the help of invocation->command, or only the version if the settings ask for that. */
struct pm_error *help_print(const struct invocation *invocation);

/** @spelling is such as "-o, --output OUT". */
typedef void flag_visitor(void *context, const char *spelling, const char *help);
/** Visits each flag that the help shows. */
void help_visit_flags(const struct pm_command *command, flag_visitor *visit, void *context);

#endif
