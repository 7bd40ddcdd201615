/* The diagnostics socket of a running .NET process: one connection for each command. */
#ifndef PM_COLLECT_DOTNET_DIAGNOSTICS_H
#define PM_COLLECT_DOTNET_DIAGNOSTICS_H

#include "collect/common/options.h"
#include "os/process.h"

/** Whether @process has loaded .NET's library. A single-file program runs .NET without it. */
bool pm_diagnostics_are_expected(const struct pm_live_process *process);
/** Whether @process has a socket. The runtime may still be starting. */
bool pm_diagnostics_exist(const struct pm_live_process *process);

enum pm_runtime_maps { PM_MAP_AND_DUMP = 1, PM_DUMP_ONLY = 2, PM_MAP_ONLY = 3 };

/** Has it write these files, earlier methods included. PM_EUNSUPPORTED before .NET 8. */
struct pm_error *pm_diagnostics_enable_maps(const struct pm_live_process *process,
					    enum pm_runtime_maps maps);
struct pm_error *pm_diagnostics_disable_maps(const struct pm_live_process *process);

/** *out_fd then gives a nettrace file. */
struct pm_error *pm_diagnostics_start_tracing(const struct pm_live_process *process,
					      const struct pm_provider *providers, size_t count,
					      uint64_t *out_session, int *out_fd);
/**
 * Asks for the trace to end, and does not wait: the answer comes only once the trace has been read
 * to its end. Close *out_fd after that.
 */
struct pm_error *pm_diagnostics_stop_tracing(const struct pm_live_process *process,
					     uint64_t session, int *out_fd);

#endif
