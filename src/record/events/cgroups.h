/* Control groups, to which perf events can be confined. */
#ifndef PM_RECORD_EVENTS_CGROUPS_H
#define PM_RECORD_EVENTS_CGROUPS_H

#include "base/arena.h"
#include "base/error.h"

/** The folder of the group @name, which is a path within the hierarchy or the folder itself. */
struct pm_error *pm_cgroup_find(const char *name, struct pm_arena *arena, const char **out_path);

#endif
