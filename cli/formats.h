/* What the commands that write a --to format have in common. */
#ifndef CLI_FORMATS_H
#define CLI_FORMATS_H

#include "cli/command.h"

extern const struct pm_flag output_flags[];

/* For struct command's more_flags and more_help. */
size_t formats_flags(const struct pm_flag **tables, size_t capacity);
void formats_put_help(struct pm_buffer *out);

#endif
