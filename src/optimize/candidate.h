/* A *candidate* is a build that may be kept. */
#ifndef PM_OPTIMIZE_CANDIDATE_H
#define PM_OPTIMIZE_CANDIDATE_H

#include "optimize/bench.h"
#include "optimize/build.h"

struct pm_candidate {
	const char *name;
	struct pm_build build;
	const char *afterwards; /* lines of shell commands that were run after the build, or NULL */
	unsigned compilers;	/* a bit for each that built code with samples */
	bool has_probes;
	const char *new_profiles[PM_BY_COUNT]; /* in the scratch folder; or NULL */
	struct pm_snapshot snapshot;	       /* these two only with a benchmark */
	struct pm_timing timing;
};

#endif
