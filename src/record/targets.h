/* The processes whose end ends a recording. All zeros is an empty set. */
#ifndef PM_RECORD_TARGETS_H
#define PM_RECORD_TARGETS_H

#include "record/kernel.h"

struct pm_target {
	pid_t pid;
	int watch_fd; /* readable once it has ended; -1 on old kernels, and after that */
	bool has_ended;
};

struct pm_targets {
	PM_VECTOR(struct pm_target) processes;
};

/** Adds the process that has the thread @id, once. Fails if there is none. */
struct pm_error *pm_targets_add(struct pm_targets *targets, pid_t id);
/** Looks which have ended. True when there are some, and all have. */
bool pm_targets_have_ended(struct pm_targets *targets);
void pm_targets_fini(struct pm_targets *targets);

#endif
