/* Everything that goes to standard error: notes, errors and the progress bar. */
#ifndef CLI_MESSAGES_H
#define CLI_MESSAGES_H

#include "cli/invocation.h"

/** Prints the notes up to level @last, with none under -q and details under -v. Forgets them all.
 */
void messages_print_notes(const struct invocation *invocation, enum pm_note_level last);
/** Prints @error, after only those notes that may explain it. */
void messages_print_error(const struct invocation *invocation, const struct pm_error *error);
/** What draws a bar on a terminal once the work has taken a while, given @invocation; or NULL. */
pm_progress_function *messages_start_progress(const struct invocation *invocation);

#endif
