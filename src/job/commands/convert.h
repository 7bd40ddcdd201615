/* What `convert` shares with `merge` and the drop-ins. */
#ifndef PM_JOB_COMMANDS_CONVERT_H
#define PM_JOB_COMMANDS_CONVERT_H

#include "job/command.h"
#include "job/format.h"

struct pm_convert_options {
	const struct pm_output_format *format; /* NULL until --to or the output's name settles it */
};

PM_DECLARE_OPTIONS(pm_convert_options);

extern const struct pm_flag pm_convert_flags[];

/* For struct pm_command. */
void pm_convert_add_format_flags(struct pm_flag_tables *flags);
void pm_convert_put_formats(struct pm_buffer *out);

struct pm_error *pm_convert_set_format(struct pm_settings *settings,
				       const struct pm_output_format *format);
/** The format that --to or the output's ending names, or NULL. */
const struct pm_output_format *pm_convert_named_format(const struct pm_settings *settings);
/** Settles the format, once the inputs are expanded. */
struct pm_error *pm_convert_settle_format(struct pm_settings *settings, struct pm_notes *notes);

#endif
