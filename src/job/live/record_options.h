/* What the flags of `record` fill in. */
#ifndef PM_JOB_LIVE_RECORD_OPTIONS_H
#define PM_JOB_LIVE_RECORD_OPTIONS_H

#include "job/settings.h"
#include "record/events/options.h"

typedef PM_VECTOR(pid_t) pm_pids;

struct pm_record_options {
	struct pm_recorder_options recorder; /* complete once the flags are settled */
	uint64_t duration_ns;

	/* Flags whose meaning depends on other flags. */
	pm_pids pids;
	pm_pids tids;
	const char *user;
	const char *cpus;
	bool has_all_cpus;
	pm_string_list cgroups;
	pm_string_list delays;
	pm_tagged_words events; /* and their filters */
	bool wants_stacks;
	bool wants_wall_time;
	bool wants_branches;
};

PM_DECLARE_OPTIONS(pm_record_options);

#endif
