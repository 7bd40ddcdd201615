/* The processes, or threads, whose end ends a recording. All zeros is an empty set. */
#ifndef PM_RECORD_TARGETS_H
#define PM_RECORD_TARGETS_H

#include "record/events/kernel.h"

struct pm_target {
	pid_t pid;
	pid_t tid;    /* 0 for the whole process */
	int watch_fd; /* readable once it has ended; -1 after that, for a thread, on old kernels */
	bool has_ended;
};

struct pm_targets {
	PM_VECTOR(struct pm_target) processes;
};

/** Adds the thread @id, or else the process that has it, once. Fails if there is none. */
struct pm_error *pm_targets_add(struct pm_targets *targets, pid_t id, bool is_thread);
/** Looks which have ended. True when there are some, and all have. */
bool pm_targets_have_ended(struct pm_targets *targets);
void pm_targets_fini(struct pm_targets *targets);

#endif
