/*
 * The whole loop of profile-guided optimization: build, record, convert, build again, and time the
 * result. It runs the user's commands, and this executable's `record` and `convert`, as children.
 * It reaps every child of the process, so the process must be perfmill's own.
 */
#ifndef PM_OPTIMIZE_OPTIMIZE_H
#define PM_OPTIMIZE_OPTIMIZE_H

#include "optimize/options.h"

/** Appends the result to @out. After a failed step, it appends the end of that step's log. */
struct pm_error *pm_optimize(const struct pm_optimize_options *options,
			     const struct pm_optimize_host *host, struct pm_buffer *out);

#endif
