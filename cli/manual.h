/* Man pages, made from the same tables as --help. */
#ifndef CLI_MANUAL_H
#define CLI_MANUAL_H

#include "cli/invocation.h"

/** The page of invocation->command, or of perfmill itself when there is none. */
void manual_put_page(const struct invocation *invocation, struct pm_buffer *out);

#endif
