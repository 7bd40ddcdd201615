#include "collect/process_monitor.h"

#include "collect/symbol_files.h"
#include "os/clock.h"
#include "os/kernel.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

/* A *round* lists the processes and checks each. The pause after it, with -pid and without: */
#define TARGET_ROUND_MS 100
#define SYSTEM_ROUND_MS 500
/* A process is checked in its rounds 0, 1, 2, 4 and 8, and after that once in this many. */
#define LONGEST_PAUSE_ROUNDS 16
/* How long a runtime may be silent while it completes its trace. */
#define DRAIN_TIMEOUT_MS 10000
#define LONGEST_DRAIN_MS 300000

struct tracked {
	struct pm_live_process process;
	bool is_target;
	bool has_ended;
	bool is_dotnet;		      /* `dotnet` is attached */
	const char *why_not_attached; /* for a target that runs .NET, when last seen */
	uint64_t rounds;
	struct pm_dotnet dotnet;
	struct pm_symbol_files files;
};

struct pm_monitor {
	const struct pm_dotnet_context *context;
	PM_VECTOR(struct tracked *) processes;
	struct pm_map listed; /* the pids of the last round: to their struct tracked, or to NULL */
	uint64_t next_round_ms;
	bool has_seen_dotnet;
	bool has_no_room;
};

static bool is_system_wide(const struct pm_monitor *monitor)
{
	return !monitor->context->options->pids.count;
}

static bool is_alive(struct tracked *tracked)
{
	struct pm_live_process now;
	if (tracked->has_ended || !pm_live_process_read(tracked->process.pid, &now) ||
	    now.start_ticks != tracked->process.start_ticks)
		tracked->has_ended = true;
	else
		tracked->process = now;
	return !tracked->has_ended;
}

static void log_failure(const struct pm_monitor *monitor, struct pm_error *error)
{
	pm_log_failure(monitor->context->log, PM_LOG_JIT, error);
}

/** Without -pid, only .NET's and containers' files are copied: the others stay in our /tmp. */
static void look_for_files(const struct pm_monitor *monitor, struct tracked *tracked)
{
	const struct pm_live_process *process = &tracked->process;
	if (!is_system_wide(monitor) || tracked->is_dotnet || process->inner_pid != process->pid)
		log_failure(monitor, pm_symbol_files_find(&tracked->files, process,
							  !is_system_wide(monitor)));
}

/** Notes why a .NET target is not attached. That cannot be found out once it has ended. */
static void explain_missing_socket(struct tracked *tracked)
{
	const struct pm_live_process *process = &tracked->process;
	if (!tracked->is_target || tracked->is_dotnet)
		return;
	bool is_starting = pm_diagnostics_exist(process) || !pm_dotnet_is_ready(process);
	/* This comes last, so that a process that dies meanwhile keeps its earlier reason. */
	if (!pm_diagnostics_are_expected(process))
		return;
	tracked->why_not_attached =
		is_starting ? "was still starting; collect for longer" :
			      "has no diagnostics socket; DOTNET_EnableDiagnostics=0, or a "
			      "TMPDIR that is read-only or very long, turns that off";
}

static void check_process(struct pm_monitor *monitor, struct tracked *tracked)
{
	uint64_t round = tracked->rounds++;
	bool is_due = !(round & (round - 1)) || round % LONGEST_PAUSE_ROUNDS == 0;
	if ((!is_due && !tracked->is_target) || !is_alive(tracked) || !is_due)
		return;
	explain_missing_socket(tracked);
	if (!tracked->is_dotnet && pm_diagnostics_exist(&tracked->process)) {
		tracked->is_dotnet = pm_dotnet_is_ready(&tracked->process);
		tracked->rounds = 0;
		if (!tracked->is_dotnet)
			return;
		monitor->has_seen_dotnet = true;
		pm_dotnet_attach(&tracked->dotnet, monitor->context, &tracked->process);
		/* Attaching may make the runtime rewrite its JIT files, so copy them anew. */
		pm_symbol_files_fini(&tracked->files);
		pm_symbol_files_init(&tracked->files, tracked->process.pid,
				     monitor->context->directory_fd);
	}
	look_for_files(monitor, tracked);
}

static void release(const struct pm_monitor *monitor, struct tracked *tracked)
{
	if (is_alive(tracked)) {
		look_for_files(monitor, tracked);
		explain_missing_socket(tracked);
	}
	if (tracked->why_not_attached && !tracked->is_dotnet)
		pm_log_add(monitor->context->log, PM_LOG_EVENTPIPE, PM_LOG_FAILURE,
			   "pid %d runs .NET but %s", tracked->process.pid,
			   tracked->why_not_attached);
	log_failure(monitor, pm_symbol_files_copy(&tracked->files));
	if (tracked->is_dotnet)
		pm_dotnet_detach(&tracked->dotnet, !tracked->has_ended);
	/* Even a process that runs now may be gone before its frames are named. */
	log_failure(monitor, pm_symbol_files_copy_binaries(&tracked->files));
	pm_symbol_files_fini(&tracked->files);
	free(tracked);
}

static struct pm_error *consider(struct pm_monitor *monitor, int32_t pid, bool is_first_round,
				 const struct pm_map *listed, struct tracked **out)
{
	bool is_target = false;
	PM_VECTOR_EACH(target, &monitor->context->options->pids)
		is_target |= is_first_round && *target == pid;
	bool is_wanted = is_target || is_system_wide(monitor);
	struct pm_live_process process;
	if ((is_first_round && !is_wanted) || pid == getpid() ||
	    !pm_live_process_read(pid, &process))
		return NULL;
	/* Like the recorder, this follows the children that a target starts from now on. */
	uint64_t parent = (uint64_t)process.parent_pid;
	if (!is_wanted && !pm_map_pointer(listed, parent) &&
	    !pm_map_pointer(&monitor->listed, parent))
		return NULL;
	PM_TRY(PM_VECTOR_RESERVE(&monitor->processes, monitor->processes.count + 1));
	struct tracked *tracked = calloc(1, sizeof(*tracked));
	PM_TRY_ALLOC(tracked);
	tracked->process = process;
	tracked->is_target = is_target;
	pm_symbol_files_init(&tracked->files, pid, monitor->context->directory_fd);
	*out = monitor->processes.items[monitor->processes.count++] = tracked;
	return NULL;
}

static struct pm_error *list_processes(struct pm_monitor *monitor)
{
	PM_SCOPED(pm_id_list) pids = { 0 };
	PM_TRY(pm_kernel_processes(&pids));
	PM_SCOPED(pm_map) listed = { 0 };
	PM_VECTOR_EACH(pid, &pids.ids) {
		const struct pm_map_entry *known = pm_map_find(&monitor->listed, (uint64_t)*pid);
		struct tracked *tracked = known ? known->pointer : NULL;
		if (!known)
			PM_TRY(consider(monitor, *pid, !monitor->next_round_ms, &listed, &tracked));
		struct pm_map_entry *entry = pm_map_entry(&listed, (uint64_t)*pid);
		PM_TRY_ALLOC(entry);
		entry->pointer = tracked;
	}
	const struct pm_map previous = monitor->listed;
	monitor->listed = listed;
	listed = previous;
	return NULL;
}

static bool is_streaming(const struct tracked *tracked)
{
	return tracked->is_dotnet && tracked->dotnet.stream_fd >= 0;
}

static struct pm_error *run_round(struct pm_monitor *monitor)
{
	PM_TRY(list_processes(monitor));
	size_t kept = 0;
	PM_VECTOR_EACH(item, &monitor->processes) {
		struct tracked *tracked = *item;
		struct pm_map_entry *entry =
			pm_map_find(&monitor->listed, (uint64_t)tracked->process.pid);
		tracked->has_ended |= !entry || entry->pointer != tracked;
		check_process(monitor, tracked);
		log_failure(monitor, pm_symbol_files_copy(&tracked->files));
		if (!tracked->has_ended || is_streaming(tracked)) {
			monitor->processes.items[kept++] = tracked;
			continue;
		}
		if (entry && entry->pointer == tracked)
			entry->pointer = NULL;
		release(monitor, tracked);
	}
	monitor->processes.count = kept;
	monitor->next_round_ms =
		pm_monotonic_ms() + (is_system_wide(monitor) ? SYSTEM_ROUND_MS : TARGET_ROUND_MS);
	return NULL;
}

struct pm_error *pm_monitor_start(const struct pm_dotnet_context *context, struct pm_monitor **out)
{
	struct pm_monitor *monitor = calloc(1, sizeof(*monitor));
	PM_TRY_ALLOC(monitor);
	monitor->context = context;
	struct pm_error *error = run_round(monitor);
	if (error)
		pm_monitor_stop(monitor);
	else
		*out = monitor;
	return error;
}

struct readiness {
	size_t streams; /* that were open */
	bool had_data;
	bool is_stopped;
};

static struct pm_error *receive(struct pm_monitor *monitor, int stop_fd, uint64_t timeout_ms,
				struct readiness *out)
{
	PM_AUTO_FREE PM_VECTOR(struct pollfd) waits = { 0 };
	PM_TRY(PM_VECTOR_PUSH(&waits, (struct pollfd){ stop_fd, POLLIN }));
	PM_VECTOR_EACH(tracked, &monitor->processes) {
		if (is_streaming(*tracked))
			PM_TRY(PM_VECTOR_PUSH(
				&waits, (struct pollfd){ (*tracked)->dotnet.stream_fd, POLLIN }));
	}
	*out = (struct readiness){ .streams = waits.count - 1 };
	if (!out->streams && stop_fd < 0)
		return NULL;
	if (poll(waits.items, waits.count, (int)timeout_ms) < 0 && errno != EINTR)
		return pm_error_system(errno, "cannot wait for events");
	const struct pollfd *wait = waits.items;
	out->is_stopped = wait->revents != 0;
	PM_VECTOR_EACH(tracked, &monitor->processes) {
		if (!is_streaming(*tracked) || !(++wait)->revents)
			continue;
		out->had_data = true;
		monitor->has_no_room |= !pm_dotnet_receive(&(*tracked)->dotnet);
	}
	return NULL;
}

struct pm_error *pm_monitor_step(struct pm_monitor *monitor, int stop_fd, uint64_t deadline_ms,
				 enum pm_monitor_result *out)
{
	uint64_t now_ms = pm_monotonic_ms();
	uint64_t until_ms = PM_MAX(PM_MIN(deadline_ms, monitor->next_round_ms), now_ms);
	struct readiness readiness;
	PM_TRY(receive(monitor, stop_fd, until_ms - now_ms, &readiness));
	if (!readiness.is_stopped && pm_monotonic_ms() >= monitor->next_round_ms)
		PM_TRY(run_round(monitor));
	bool has_target = is_system_wide(monitor);
	PM_VECTOR_EACH(tracked, &monitor->processes)
		has_target |= (*tracked)->is_target && !(*tracked)->has_ended;
	if (readiness.is_stopped)
		*out = PM_MONITOR_STOPPED;
	else if (monitor->has_no_room)
		*out = PM_MONITOR_NO_ROOM;
	else
		*out = has_target ? PM_MONITOR_GO_ON : PM_MONITOR_NO_TARGET;
	return NULL;
}

static struct pm_error *drain(struct pm_monitor *monitor)
{
	/* A runtime that did not get the request to stop may send for ever: wait less for it. */
	uint64_t limit_ms = LONGEST_DRAIN_MS;
	PM_VECTOR_EACH(tracked, &monitor->processes) {
		if (is_streaming(*tracked) && !pm_dotnet_ask_to_stop(&(*tracked)->dotnet))
			limit_ms = DRAIN_TIMEOUT_MS;
	}
	uint64_t deadline_ms = pm_monotonic_ms() + limit_ms;
	struct readiness readiness;
	do
		PM_TRY(receive(monitor, -1, DRAIN_TIMEOUT_MS, &readiness));
	while (readiness.had_data && pm_monotonic_ms() < deadline_ms);
	return readiness.streams ?
		       pm_error_new(PM_ESYSTEM, "a runtime did not complete its trace; "
						"is the process stopped, or its socket removed?") :
		       NULL;
}

void pm_monitor_stop(struct pm_monitor *monitor)
{
	if (!monitor)
		return;
	const struct pm_dotnet_context *context = monitor->context;
	pm_log_failure(context->log, PM_LOG_EVENTPIPE, drain(monitor));
	if (context->options->without_eventpipe || !monitor->has_seen_dotnet)
		pm_log_add(context->log, PM_LOG_EVENTPIPE, PM_LOG_REASON, "%s",
			   context->options->without_eventpipe ?
				   "turned off by -noeventpipe" :
				   "no .NET process with a diagnostics socket was found");
	PM_VECTOR_EACH(tracked, &monitor->processes)
		release(monitor, *tracked);
	PM_VECTOR_FINI(&monitor->processes);
	pm_map_fini(&monitor->listed);
	free(monitor);
}
