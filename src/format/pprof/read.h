/* Reading pprof's profile.proto, gzipped or not, whoever wrote it. */
#ifndef PM_FORMAT_PPROF_READ_H
#define PM_FORMAT_PPROF_READ_H

#include "base/input.h"
#include "profile/stacks.h"

/** The format has no signature, so this judges by how the first fields fit together. */
bool pm_pprof_recognizes(const struct pm_input *input);

typedef PM_VECTOR(uint32_t) pm_event_ids;

/**
 * Fills @profile, which is new. Appends to @negative each event that has negative values, as a
 * difference does. Their counts in @profile are not to be used.
 */
struct pm_error *pm_pprof_read(struct pm_input *input, struct pm_stack_profile *profile,
			       pm_event_ids *negative);

#endif
