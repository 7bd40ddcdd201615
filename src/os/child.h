/* The command to record: forked first, so that events can be opened on it, and run later. */
#ifndef PM_OS_CHILD_H
#define PM_OS_CHILD_H

#include "base/error.h"

#include <sys/types.h>

struct pm_child {
	pid_t pid;   /* 0 once it has been waited for */
	int gate_fd; /* -1 once it has been let go */
	int status;  /* as a shell gives it */
	const char *name;
};

/** @environment may be NULL for our own. */
struct pm_error *pm_child_fork(struct pm_child *child, char *const *command,
			       char *const *environment, bool keeps_standard_output);
/** Lets it run, and fails if the command cannot be executed. */
struct pm_error *pm_child_start(struct pm_child *child);
/** Takes the status of a child that has ended. False while it runs. */
bool pm_child_reap(struct pm_child *child);
/** A child that was never started ends here; one that runs is left running. */
void pm_child_fini(struct pm_child *child);

#endif
