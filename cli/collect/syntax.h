/* perfcollect's command line: flags with one dash or two, in any case, before or after NAME. */
#ifndef CLI_COLLECT_SYNTAX_H
#define CLI_COLLECT_SYNTAX_H

#include "cli/command.h"
#include "collect/common/options.h"

extern const struct pm_flag syntax_recording_flags[];
extern const struct pm_flag syntax_stop_flags[];
extern const struct pm_flag syntax_view_flags[];
extern const struct pm_flag syntax_install_flags[];

/**
 * Turns the invocation's arguments into settings of its job. *@out_operand is the one word that is
 * no flag, or NULL; an action that takes none passes NULL. The drop-in only warns of a flag that
 * is not in @flags, as perfcollect does.
 */
struct pm_error *syntax_parse(struct invocation *invocation, const struct pm_flag *flags,
			      const char **out_operand);
/** Reads the recording flags. Without -events or a preset, @default_groups are selected. */
struct pm_error *syntax_read_options(struct pm_job *job, const char *default_groups,
				     struct pm_collect_options *options);

/** Appends @flags for --help. */
void syntax_put_flags(const char *heading, const struct pm_flag *flags, struct pm_buffer *out);
void syntax_put_recording_help(struct pm_buffer *out);

#endif
