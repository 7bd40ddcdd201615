/* What the flame graph of `convert` and that of `diff` share: settings and saving. */
#ifndef PM_JOB_SAVE_FLAME_H
#define PM_JOB_SAVE_FLAME_H

#include "format/flamegraph/flame.h"
#include "job/weights.h"

#define PM_FLAME_FLAGS { "title", 0, "TEXT", "the heading of a flame graph" }, PM_WEIGHT_FLAG

/** Writes SVG when the output's name ends in .svg, and otherwise HTML. */
struct pm_error *pm_job_save_flame(const struct pm_job *job, const struct pm_flame *flame);

#endif
