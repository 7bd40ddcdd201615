/*
 * Follows the processes of a collection as they come and go: all of them, or the targets and what
 * they start. It attaches to those that run .NET, and keeps the files that name their code.
 */
#ifndef PM_COLLECT_PROCESS_MONITOR_H
#define PM_COLLECT_PROCESS_MONITOR_H

#include "collect/dotnet/dotnet.h"

struct pm_monitor;

/** Attaches to the processes that are there. It borrows @context. */
struct pm_error *pm_monitor_start(const struct pm_dotnet_context *context, struct pm_monitor **out);

enum pm_monitor_result {
	PM_MONITOR_GO_ON,
	PM_MONITOR_STOPPED,
	PM_MONITOR_NO_TARGET,
	PM_MONITOR_NO_ROOM
};

/** Works for a fraction of a second. Returns sooner at @deadline_ms, or if @stop_fd is readable. */
struct pm_error *pm_monitor_step(struct pm_monitor *monitor, int stop_fd, uint64_t deadline_ms,
				 enum pm_monitor_result *out);
/** Completes the traces, leaves the processes as they were, and frees @monitor. */
void pm_monitor_stop(struct pm_monitor *monitor);

#endif
