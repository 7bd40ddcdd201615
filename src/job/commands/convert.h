/* What `convert` shares with `merge`. */
#ifndef PM_JOB_COMMANDS_CONVERT_H
#define PM_JOB_COMMANDS_CONVERT_H

#include "job/command.h"
#include "job/format.h"

extern const struct pm_flag pm_convert_flags[];

/* For struct pm_command. */
void pm_convert_add_format_flags(struct pm_flag_tables *flags);
void pm_convert_put_formats(struct pm_buffer *out);

/** Settles the format, once the inputs are expanded. */
struct pm_error *pm_convert_settle_format(struct pm_settings *settings, struct pm_notes *notes);

#endif
