/* Testing the profiles of BOLT and Propeller, which name addresses and blocks, against a build. */
#ifndef PM_PGO_POST_LINK_FIT_H
#define PM_PGO_POST_LINK_FIT_H

#include "base/input.h"
#include "base/notes.h"
#include "object/binary.h"
#include "pgo/fit.h"

/** Whether @input starts as a pre-aggregated BOLT profile or Propeller's cc_profile.txt does. */
bool pm_post_link_recognize(const struct pm_input *input);
struct pm_error *pm_post_link_fit(struct pm_input *input, struct pm_binary *binary,
				  struct pm_notes *notes, struct pm_fit_report *report);

#endif
