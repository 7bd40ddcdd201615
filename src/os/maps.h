/* The files that a running process has mapped for execution. */
#ifndef PM_OS_MAPS_H
#define PM_OS_MAPS_H

#include "base/buffer.h"

/** Start from { .pid = pid }. */
struct pm_mapped_files {
	int32_t pid;
	struct pm_buffer maps;
	char *rest;
};

/** Lends the next path, as the process names it, or NULL at the end. Paths may repeat. */
const char *pm_mapped_files_next(struct pm_mapped_files *files);
void pm_mapped_files_fini(struct pm_mapped_files *files);

/** Whether the process has any mapping whose line in /proc/PID/maps holds @text. */
bool pm_process_has_mapped(int32_t pid, const char *text);

#endif
