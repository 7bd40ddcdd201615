/* Man pages, made from the same tables as --help. */
#ifndef CLI_MANUAL_H
#define CLI_MANUAL_H

#include "cli/invocation.h"

void manual_put_command(const struct invocation *invocation, struct pm_buffer *out);
void manual_put_overview(struct pm_buffer *out);

#endif
