/*
 * Follows the processes of a collection as they come and go: all of them, or the targets and what
 * they start. It attaches to those that run .NET, and keeps the files that name their code.
 */
#ifndef PM_COLLECT_PROCESS_MONITOR_H
#define PM_COLLECT_PROCESS_MONITOR_H

#include "collect/dotnet/dotnet.h"

struct pm_watcher;

/** Attaches to the processes that are there. It borrows @context. */
struct pm_error *pm_watcher_start(const struct pm_dotnet_context *context, struct pm_watcher **out);

enum pm_watch_result { PM_WATCH_GO_ON, PM_WATCH_STOPPED, PM_WATCH_NO_TARGET, PM_WATCH_NO_ROOM };

/** Works for a fraction of a second, and at most until @deadline_ms or until @stop_fd is readable.
 */
struct pm_error *pm_watcher_step(struct pm_watcher *watcher, int stop_fd, uint64_t deadline_ms,
				 enum pm_watch_result *out);
/** Completes the traces, leaves the processes as they were, and frees @watcher. */
void pm_watcher_stop(struct pm_watcher *watcher);

#endif
