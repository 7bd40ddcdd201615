/* Compares the date of a file with a time in a recording, which is on another clock. */
#ifndef PM_RESOLVE_JIT_CLOCK_H
#define PM_RESOLVE_JIT_CLOCK_H

#include "resolve/jit_options.h"

/* Each is true only when it is certain. Call them after pm_jit_lives_foresee(). */
bool pm_jit_date_is_before(const struct pm_jit_options *options, int64_t date_ns, uint64_t time_ns);
bool pm_jit_date_is_after(const struct pm_jit_options *options, int64_t date_ns, uint64_t time_ns);

/** Nanoseconds on the wall clock. Dates that do not fit become the nearest that does. */
int64_t pm_jit_date(int64_t seconds, int64_t nanoseconds);

#endif
