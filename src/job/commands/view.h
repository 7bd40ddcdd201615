/* What the command line needs of `view`, and its live counterpart. */
#ifndef PM_JOB_COMMANDS_VIEW_H
#define PM_JOB_COMMANDS_VIEW_H

#include "job/command.h"

struct pm_view_options {
	bool shows_events;
	/* Words for the command line of `report`. The parser applies them, and empties the list. */
	pm_string_list report_words;
};

PM_DECLARE_OPTIONS(pm_view_options);

/** perfcollect's `livetrace`, which is no command of perfmill's own. */
extern const struct pm_command pm_command_livetrace;

#endif
