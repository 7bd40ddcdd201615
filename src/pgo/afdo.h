/*
 * AutoFDO: making the sample profiles that Clang and GCC read. The caller fills in a struct
 * pm_afdo, calls pm_afdo_prepare(), loads its inputs into it, and calls pm_afdo_run().
 */
#ifndef PM_PGO_AFDO_H
#define PM_PGO_AFDO_H

#include "pgo/afdo_options.h"

/** Checks the options, and makes `contexts` ready. @afdo may not move afterwards. */
struct pm_error *pm_afdo_prepare(struct pm_afdo *afdo);
/** Makes each target's profile. One without samples is only a warning if another has some. */
struct pm_error *pm_afdo_run(struct pm_afdo *afdo);
void pm_afdo_fini(struct pm_afdo *afdo);

/** Appends @profile as the file that its compiler reads. The options may change @profile. */
struct pm_error *pm_afdo_encode(const struct pm_afdo *afdo, struct pm_compiler_profile *profile,
				struct pm_buffer *out);

#endif
