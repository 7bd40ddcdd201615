/* Reading pprof's profile.proto, gzipped or not, whoever wrote it. */
#ifndef PM_FORMAT_PPROF_READ_H
#define PM_FORMAT_PPROF_READ_H

#include "base/input.h"
#include "profile/stacks.h"

/** The format has no signature, so this judges by how the first fields fit together. */
bool pm_pprof_recognizes(const struct pm_input *input);
/** Fills @profile, which is new. */
struct pm_error *pm_pprof_read(struct pm_input *input, struct pm_stack_profile *profile);

#endif
