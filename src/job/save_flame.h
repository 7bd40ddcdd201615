/* What the flame graph of `convert` and that of `diff` share: settings and saving. */
#ifndef PM_JOB_SAVE_FLAME_H
#define PM_JOB_SAVE_FLAME_H

#include "format/flamegraph/flame.h"
#include "job/weights.h"

struct pm_flame_options {
	const char *title; /* NULL for the default */
	bool holds_source;
	bool lacks_timeline;
};

PM_DECLARE_OPTIONS(pm_flame_options);

#define PM_FLAME_FLAGS                                        \
	{ "title", 0, "TEXT", "the heading of a flame graph", \
	  PM_AS_TEXT(pm_flame_options, title) },              \
		PM_WEIGHT_FLAG

/** Writes SVG when the output's name ends in .svg, and otherwise HTML. */
struct pm_error *pm_job_write_flame(const struct pm_job *job, const struct pm_flame *flame,
				    struct pm_output *output);

#endif
