/*
 * autofdo's text samples: three blocks, each a count of lines and then those lines. They hold
 * ranges (BEGIN-END:COUNT), addresses (ADDRESS:COUNT) and branches (FROM->TO:COUNT), in hexadecimal
 * file offsets of a binary that the file does not name.
 */
#ifndef PM_FORMAT_TEXT_SAMPLES_H
#define PM_FORMAT_TEXT_SAMPLES_H

#include "base/lines.h"
#include "profile/branches.h"

bool pm_text_samples_recognize(const struct pm_input *input);
/** Adds @weight times the counts to @profile, in its nameless module. */
struct pm_error *pm_text_samples_read(struct pm_lines *lines, uint64_t weight,
				      struct pm_branch_profile *profile);
/** Reads on after the three blocks, where remarks may follow, to see if counts do too. */
struct pm_error *pm_text_samples_find_more(struct pm_lines *lines, bool *out_has_more);
/** Takes a sorted profile with one module. */
void pm_text_samples_write(const struct pm_branch_profile *profile, struct pm_buffer *out);

#endif
