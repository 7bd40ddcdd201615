/* One .NET process during a collection: its perf maps turned on, and its events streaming in. */
#ifndef PM_COLLECT_DOTNET_DOTNET_H
#define PM_COLLECT_DOTNET_DOTNET_H

#include "collect/common/log.h"
#include "collect/dotnet/diagnostics.h"
#include "resolve/jit_search.h"

struct pm_dotnet_context {
	const struct pm_collect_options *options;
	const struct pm_log *log;
	int directory_fd;
	bool has_lttng; /* an LTTng session is recording the events of programs */
};

struct pm_dotnet {
	const struct pm_dotnet_context *context;
	struct pm_live_process process;

	int map_directory_fd;		  /* -1 unless we turned the maps on */
	bool was_on[PM_JIT_FORMAT_COUNT]; /* before the collection started */

	uint64_t session;
	int stream_fd; /* -1 once the trace has ended */
	int file_fd;
	int stop_fd;
};

/** Whether the runtime has finished starting. Until then, it cannot list its methods. */
bool pm_dotnet_is_ready(const struct pm_live_process *process);
/** Appends the providers that @options select, one on each line. */
struct pm_error *pm_dotnet_describe(const struct pm_collect_options *options,
				    struct pm_buffer *out);

/** Failures go to the log. */
void pm_dotnet_attach(struct pm_dotnet *dotnet, const struct pm_dotnet_context *context,
		      const struct pm_live_process *process);
/** Stores what `stream_fd` has ready. False when that fails, which ends the trace. */
bool pm_dotnet_receive(struct pm_dotnet *dotnet);
/** False when it cannot be reached. Keep receiving afterwards, until the trace ends. */
bool pm_dotnet_ask_to_stop(struct pm_dotnet *dotnet);
/**
 * Adds the trace's methods to the collection's copy of the map, which must be final. Then puts the
 * maps back as they were, and removes the files that only we wanted.
 */
void pm_dotnet_detach(struct pm_dotnet *dotnet, bool is_alive);

#endif
