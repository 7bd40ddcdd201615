/* Writes a stack profile as profile.proto. */
#ifndef PM_FORMAT_PPROF_WRITE_H
#define PM_FORMAT_PPROF_WRITE_H

#include "base/output.h"
#include "profile/stacks.h"

enum pm_pprof_style {
	/* Gzipped. Events without samples are left out, and a lone one has the names Go expects. */
	PM_PPROF_STANDARD,
	/* The same with the main event alone, as `go build -pgo` takes no other. */
	PM_PPROF_MAIN_EVENT,
	/* Not gzipped, with NAME_sample and NAME_event for every event. */
	PM_PPROF_PERF_TO_PROFILE,
};

/** @profile has samples. */
struct pm_error *pm_pprof_write(const struct pm_stack_profile *profile, enum pm_pprof_style style,
				unsigned jobs, struct pm_output *output);

#endif
