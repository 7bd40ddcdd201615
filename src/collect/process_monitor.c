#include "collect/process_monitor.h"

#include "collect/symbol_files.h"
#include "os/clock.h"
#include "os/kernel.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define TARGET_ROUND_MS 100
#define SYSTEM_ROUND_MS 500
/* A process is looked at in its rounds 0, 1, 2, 4, 8 and so on, and from here on this often. */
#define LONGEST_PAUSE_ROUNDS 16
/* How long a runtime may be silent while it completes its trace. */
#define DRAIN_TIMEOUT_MS 10000
#define LONGEST_DRAIN_MS 300000

struct watched {
	struct pm_live_process process;
	bool is_target;
	bool has_ended;
	bool is_dotnet;	     /* `dotnet` is attached */
	const char *silence; /* why a target that runs .NET was not attached when last seen */
	uint64_t rounds;
	struct pm_dotnet dotnet;
	struct pm_keeper keeper;
};

struct pm_watcher {
	const struct pm_dotnet_context *context;
	PM_VECTOR(struct watched *) watched;
	struct pm_map listed; /* the pids of the last round: to their struct watched, or to NULL */
	uint64_t next_round_ms;
	bool has_seen_dotnet;
	bool has_no_room;
};

static bool is_system_wide(const struct pm_watcher *watcher)
{
	return !watcher->context->options->pids.count;
}

static bool is_alive(struct watched *watched)
{
	struct pm_live_process now;
	if (watched->has_ended || !pm_live_process_read(watched->process.pid, &now) ||
	    now.start_ticks != watched->process.start_ticks)
		watched->has_ended = true;
	else
		watched->process = now;
	return !watched->has_ended;
}

static void keep(const struct pm_watcher *watcher, struct pm_error *error)
{
	pm_log_failure(watcher->context->log, PM_LOG_JIT, error);
}

/** On the host, the files of a process that we leave alone can still be found afterwards. */
static void look_for_files(const struct pm_watcher *watcher, struct watched *watched)
{
	const struct pm_live_process *process = &watched->process;
	if (!is_system_wide(watcher) || watched->is_dotnet || process->inner_pid != process->pid)
		keep(watcher, pm_keeper_look(&watched->keeper, process, !is_system_wide(watcher)));
}

/** Asked while it runs, as nothing can be found out about a process that has been killed. */
static void explain_silence(struct watched *watched)
{
	const struct pm_live_process *process = &watched->process;
	if (!watched->is_target || watched->is_dotnet)
		return;
	bool is_starting = pm_diagnostics_exist(process) || !pm_dotnet_is_ready(process);
	/* This comes last, so that a process that dies meanwhile keeps its earlier reason. */
	if (!pm_diagnostics_are_expected(process))
		return;
	watched->silence = is_starting ?
				   "was still starting; collect for longer" :
				   "has no diagnostics socket; DOTNET_EnableDiagnostics=0, or a "
				   "TMPDIR that is read-only or very long, turns that off";
}

static void look_at(struct pm_watcher *watcher, struct watched *watched)
{
	uint64_t round = watched->rounds++;
	bool is_due = !(round & (round - 1)) || round % LONGEST_PAUSE_ROUNDS == 0;
	if ((!is_due && !watched->is_target) || !is_alive(watched) || !is_due)
		return;
	explain_silence(watched);
	if (!watched->is_dotnet && pm_diagnostics_exist(&watched->process)) {
		watched->is_dotnet = pm_dotnet_is_ready(&watched->process);
		watched->rounds = 0;
		if (!watched->is_dotnet)
			return;
		watcher->has_seen_dotnet = true;
		pm_dotnet_attach(&watched->dotnet, watcher->context, &watched->process);
		/* That may have begun its files again, so what was copied of them is void. */
		pm_keeper_fini(&watched->keeper);
		pm_keeper_init(&watched->keeper, watched->process.pid,
			       watcher->context->directory_fd);
	}
	look_for_files(watcher, watched);
}

static void release(const struct pm_watcher *watcher, struct watched *watched)
{
	if (is_alive(watched)) {
		look_for_files(watcher, watched);
		explain_silence(watched);
	}
	if (watched->silence && !watched->is_dotnet)
		pm_log_add(watcher->context->log, PM_LOG_EVENTPIPE, PM_LOG_FAILURE,
			   "pid %d runs .NET but %s", watched->process.pid, watched->silence);
	keep(watcher, pm_keeper_copy(&watched->keeper));
	if (watched->is_dotnet)
		pm_dotnet_detach(&watched->dotnet, !watched->has_ended);
	/* Even a process that runs now may be gone before its frames are named. */
	keep(watcher, pm_keeper_copy_binaries(&watched->keeper));
	pm_keeper_fini(&watched->keeper);
	free(watched);
}

static struct pm_error *consider(struct pm_watcher *watcher, int32_t pid, bool is_first_round,
				 const struct pm_map *listed, struct watched **out)
{
	bool is_target = false;
	PM_VECTOR_EACH(target, &watcher->context->options->pids)
		is_target |= is_first_round && *target == pid;
	bool is_wanted = is_target || is_system_wide(watcher);
	struct pm_live_process process;
	if ((is_first_round && !is_wanted) || pid == getpid() ||
	    !pm_live_process_read(pid, &process))
		return NULL;
	/* Like the recorder, this follows the children that a target starts from now on. */
	uint64_t parent = (uint64_t)process.parent_pid;
	if (!is_wanted && !pm_map_pointer(listed, parent) &&
	    !pm_map_pointer(&watcher->listed, parent))
		return NULL;
	PM_TRY(PM_VECTOR_RESERVE(&watcher->watched, watcher->watched.count + 1));
	struct watched *watched = calloc(1, sizeof(*watched));
	PM_TRY_ALLOC(watched);
	watched->process = process;
	watched->is_target = is_target;
	pm_keeper_init(&watched->keeper, pid, watcher->context->directory_fd);
	*out = watcher->watched.items[watcher->watched.count++] = watched;
	return NULL;
}

static struct pm_error *list_processes(struct pm_watcher *watcher)
{
	PM_SCOPED(pm_id_list) pids = { 0 };
	PM_TRY(pm_kernel_processes(&pids));
	PM_SCOPED(pm_map) listed = { 0 };
	PM_VECTOR_EACH(pid, &pids.ids) {
		const struct pm_map_entry *known = pm_map_find(&watcher->listed, (uint64_t)*pid);
		struct watched *watched = known ? known->pointer : NULL;
		if (!known)
			PM_TRY(consider(watcher, *pid, !watcher->next_round_ms, &listed, &watched));
		struct pm_map_entry *entry = pm_map_entry(&listed, (uint64_t)*pid);
		PM_TRY_ALLOC(entry);
		entry->pointer = watched;
	}
	const struct pm_map previous = watcher->listed;
	watcher->listed = listed;
	listed = previous;
	return NULL;
}

static bool is_streaming(const struct watched *watched)
{
	return watched->is_dotnet && watched->dotnet.stream_fd >= 0;
}

static struct pm_error *run_round(struct pm_watcher *watcher)
{
	PM_TRY(list_processes(watcher));
	size_t kept = 0;
	PM_VECTOR_EACH(item, &watcher->watched) {
		struct watched *watched = *item;
		struct pm_map_entry *entry =
			pm_map_find(&watcher->listed, (uint64_t)watched->process.pid);
		watched->has_ended |= !entry || entry->pointer != watched;
		look_at(watcher, watched);
		keep(watcher, pm_keeper_copy(&watched->keeper));
		if (!watched->has_ended || is_streaming(watched)) {
			watcher->watched.items[kept++] = watched;
			continue;
		}
		if (entry && entry->pointer == watched)
			entry->pointer = NULL;
		release(watcher, watched);
	}
	watcher->watched.count = kept;
	watcher->next_round_ms =
		pm_monotonic_ms() + (is_system_wide(watcher) ? SYSTEM_ROUND_MS : TARGET_ROUND_MS);
	return NULL;
}

struct pm_error *pm_watcher_start(const struct pm_dotnet_context *context, struct pm_watcher **out)
{
	struct pm_watcher *watcher = calloc(1, sizeof(*watcher));
	PM_TRY_ALLOC(watcher);
	watcher->context = context;
	struct pm_error *error = run_round(watcher);
	if (error)
		pm_watcher_stop(watcher);
	else
		*out = watcher;
	return error;
}

struct readiness {
	size_t streams; /* that were open */
	bool had_data;
	bool is_stopped;
};

static struct pm_error *receive(struct pm_watcher *watcher, int stop_fd, uint64_t timeout_ms,
				struct readiness *out)
{
	PM_AUTO_FREE PM_VECTOR(struct pollfd) waits = { 0 };
	PM_TRY(PM_VECTOR_PUSH(&waits, (struct pollfd){ stop_fd, POLLIN }));
	PM_VECTOR_EACH(watched, &watcher->watched) {
		if (is_streaming(*watched))
			PM_TRY(PM_VECTOR_PUSH(
				&waits, (struct pollfd){ (*watched)->dotnet.stream_fd, POLLIN }));
	}
	*out = (struct readiness){ .streams = waits.count - 1 };
	if (!out->streams && stop_fd < 0)
		return NULL;
	if (poll(waits.items, waits.count, (int)timeout_ms) < 0 && errno != EINTR)
		return pm_error_system(errno, "cannot wait for events");
	const struct pollfd *wait = waits.items;
	out->is_stopped = wait->revents != 0;
	PM_VECTOR_EACH(watched, &watcher->watched) {
		if (!is_streaming(*watched) || !(++wait)->revents)
			continue;
		out->had_data = true;
		watcher->has_no_room |= !pm_dotnet_receive(&(*watched)->dotnet);
	}
	return NULL;
}

struct pm_error *pm_watcher_step(struct pm_watcher *watcher, int stop_fd, uint64_t deadline_ms,
				 enum pm_watch_result *out)
{
	uint64_t now_ms = pm_monotonic_ms();
	uint64_t until_ms = PM_MAX(PM_MIN(deadline_ms, watcher->next_round_ms), now_ms);
	struct readiness readiness;
	PM_TRY(receive(watcher, stop_fd, until_ms - now_ms, &readiness));
	if (!readiness.is_stopped && pm_monotonic_ms() >= watcher->next_round_ms)
		PM_TRY(run_round(watcher));
	bool has_target = is_system_wide(watcher);
	PM_VECTOR_EACH(watched, &watcher->watched)
		has_target |= (*watched)->is_target && !(*watched)->has_ended;
	if (readiness.is_stopped)
		*out = PM_WATCH_STOPPED;
	else if (watcher->has_no_room)
		*out = PM_WATCH_NO_ROOM;
	else
		*out = has_target ? PM_WATCH_GO_ON : PM_WATCH_NO_TARGET;
	return NULL;
}

static struct pm_error *drain(struct pm_watcher *watcher)
{
	/* One that could not be asked is ending anyway, or else would go on for ever. */
	uint64_t limit_ms = LONGEST_DRAIN_MS;
	PM_VECTOR_EACH(watched, &watcher->watched) {
		if (is_streaming(*watched) && !pm_dotnet_ask_to_stop(&(*watched)->dotnet))
			limit_ms = DRAIN_TIMEOUT_MS;
	}
	uint64_t deadline_ms = pm_monotonic_ms() + limit_ms;
	struct readiness readiness;
	do
		PM_TRY(receive(watcher, -1, DRAIN_TIMEOUT_MS, &readiness));
	while (readiness.had_data && pm_monotonic_ms() < deadline_ms);
	return readiness.streams ?
		       pm_error_new(PM_ESYSTEM, "a runtime did not complete its trace; "
						"is the process stopped, or its socket removed?") :
		       NULL;
}

void pm_watcher_stop(struct pm_watcher *watcher)
{
	if (!watcher)
		return;
	const struct pm_dotnet_context *context = watcher->context;
	pm_log_failure(context->log, PM_LOG_EVENTPIPE, drain(watcher));
	if (context->options->without_eventpipe || !watcher->has_seen_dotnet)
		pm_log_add(context->log, PM_LOG_EVENTPIPE, PM_LOG_REASON, "%s",
			   context->options->without_eventpipe ?
				   "turned off by -noeventpipe" :
				   "no .NET process with a diagnostics socket was found");
	PM_VECTOR_EACH(watched, &watcher->watched)
		release(watcher, *watched);
	PM_VECTOR_FINI(&watcher->watched);
	pm_map_fini(&watcher->listed);
	free(watcher);
}
