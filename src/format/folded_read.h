/* Reads folded stacks: "root;caller;leaf COUNT" on each line. */
#ifndef PM_FORMAT_FOLDED_READ_H
#define PM_FORMAT_FOLDED_READ_H

#include "base/input.h"
#include "base/notes.h"
#include "profile/stacks.h"

bool pm_folded_recognizes(const struct pm_input *input);
/**
 * The text does not say which names are threads, so all are frames. Bad lines count as damage.
 * Of two counts on each line, the first is kept only with @keeps_before.
 */
struct pm_error *pm_folded_read(struct pm_input *input, bool keeps_before, struct pm_notes *notes,
				struct pm_stack_profile *profile);

#endif
