/* The files that a running process has mapped, also after they were deleted or replaced. */
#ifndef PM_OBJECT_MODULE_LIVE_FILE_H
#define PM_OBJECT_MODULE_LIVE_FILE_H

#include "base/build_id.h"

#define PM_DELETED_SUFFIX " (deleted)"

/** A copy of @path without that suffix, to free. NULL when memory ran out. */
char *pm_path_before_deletion(const char *path);

struct pm_live_mapping {
	uint64_t start_vaddr;
	/* Opens the file itself, but only for root: /proc/PID/map_files/START-END */
	char link[80];
};

/** The lowest mapping of the file that process @pid knows, or knew, as @path. */
bool pm_live_mapping_find(int32_t pid, const char *path, struct pm_live_mapping *out);

#endif
