/* The processes and threads that a recording covers, as of one moment. */
#ifndef PM_RECORD_SCOPE_H
#define PM_RECORD_SCOPE_H

#include "record/events/options.h"
#include "record/targets.h"

/** All zeros is an empty one. Among threads, -1 stands for the whole system. */
struct pm_scope {
	struct pm_id_list processes; /* those that already run */
	struct pm_id_list threads;   /* to sample */
	struct pm_id_list tracked;   /* those whose mappings matter: all threads of the processes */
	size_t descendant_count;     /* the processes that are there for their ancestor's sake */
	struct pm_id_list forbidden; /* processes that belong, but that this user may not record */
};

/**
 * @named holds the options' pids. @command is the process of their command, or 0; unless that is
 * the target it is left out, as the recorder itself is.
 */
struct pm_error *pm_scope_list(struct pm_scope *scope, const struct pm_recorder_options *options,
			       const struct pm_targets *named, pid_t command);
/** Says who is recorded without having been named, and who is left out. */
void pm_scope_report(const struct pm_scope *scope, struct pm_notes *notes);
void pm_scope_fini(struct pm_scope *scope);

#endif
