/* Counts the addresses, ranges and branches in the text that format/branch_script.h describes. */
#ifndef PM_PGO_COUNT_SCRIPT_H
#define PM_PGO_COUNT_SCRIPT_H

#include "base/input.h"
#include "base/notes.h"
#include "profile/branches.h"

/** Adds @weight times the counts to @sum. @repeat_stride is as for pm_branch_counter_new(). */
struct pm_error *pm_count_branch_script(struct pm_input *input, uint64_t repeat_stride,
					unsigned jobs, struct pm_notes *notes, uint64_t weight,
					struct pm_branch_profile *sum);

#endif
