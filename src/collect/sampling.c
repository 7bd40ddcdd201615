#include "collect/sampling.h"

#include "base/file.h"
#include "collect/sdt/probes.h"
#include "record/events/kernel.h"
#include "record/events/tracefs.h"
#include "record/recorder.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <time.h>

struct pm_sampling {
	const struct pm_log *log;
	struct pm_sdt_probes probes;
	PM_VECTOR(struct pm_recorder_event) events;
	struct pm_recorder_options options;
	struct pm_recorder *recorder;
	struct pm_buffer path;
	int stop_fd;
	sem_t started;
	pthread_t thread;
	bool has_thread;
	atomic_bool has_failed;
};

static bool has_tracepoint(const char *name)
{
	uint64_t id;
	PM_AUTO(pm_error) error = pm_tracefs_event_id(name, &id);
	return !error;
}

/** Asked first: without counters, the recorder would turn "cycles" into a second timer. */
static bool has_hardware_counters(void)
{
	const struct perf_event_attr attr = { .size = sizeof(attr),
					      .type = PERF_TYPE_HARDWARE,
					      .config = PERF_COUNT_HW_CPU_CYCLES,
					      .sample_period = PM_NS_PER_SECOND,
					      .disabled = 1,
					      .exclude_kernel = 1 };
	int number = pm_kernel_try_event(&attr, 0, -1);
	return !number || pm_kernel_is_refusal(number);
}

/** Each event is optional, so that one that the machine lacks costs nothing else. */
static struct pm_error *add_event(struct pm_sampling *sampling, struct pm_recorder_event event)
{
	PM_VECTOR_EACH(known, &sampling->events) {
		if (!event.uprobe_path && !strcmp(known->name, event.name))
			return NULL;
	}
	event.is_optional = true;
	return PM_VECTOR_PUSH(&sampling->events, event);
}

static struct pm_error *add_events(struct pm_sampling *sampling, bool is_wanted,
				   const char *const *names)
{
	for (; is_wanted && *names; names++)
		PM_TRY(add_event(sampling, (struct pm_recorder_event){ *names }));
	return NULL;
}

static struct pm_error *add_scheduler_events(struct pm_sampling *sampling)
{
	static const char *const names[] = { "sched:sched_switch", "sched:sched_process_exit",
					     NULL };
	/* Without tracefs, this software event still gives the stack at which a thread stopped. */
	if (!has_tracepoint(names[0])) {
		/* Where that is forbidden too, the switch records need some event to come with. */
		if (!sampling->events.count)
			PM_TRY(add_event(sampling, (struct pm_recorder_event){ "dummy" }));
		return add_event(sampling,
				 (struct pm_recorder_event){ "context-switches", .period = 1 });
	}
	PM_TRY(add_events(sampling, true, names));
	if (!has_tracepoint("sched:sched_stat_sleep"))
		return NULL;
	/* It fires in whoever wakes the sleeper, so its stack would say nothing of the sleep. */
	return add_event(sampling, (struct pm_recorder_event){ "sched:sched_stat_sleep",
							       .has_no_stacks = true });
}

static struct pm_error *choose_events(struct pm_sampling *sampling,
				      const struct pm_sampling_request *request, bool is_dry_run)
{
	static const char *const timer[] = { "cpu-clock", NULL };
	static const char *const hardware[] = { "cycles", "instructions", "branches",
						"cache-misses", NULL };
	static const char *const faults[] = { "major-faults", "minor-faults", NULL };
	static const char *const lifetime[] = { "sched:sched_process_exec",
						"sched:sched_process_exit", NULL };
	const struct pm_collect_options *options = request->options;
	PM_TRY(add_events(sampling, !options->without_samples, timer));
	if (options->has_scheduler_events)
		PM_TRY(add_scheduler_events(sampling));
	if (options->has_hardware_events && !has_hardware_counters())
		pm_log_add(sampling->log, PM_LOG_SAMPLES, PM_LOG_FAILURE,
			   "left out -hwevents: this machine has no hardware counters (PMU)");
	else
		PM_TRY(add_events(sampling, options->has_hardware_events, hardware));
	PM_TRY(add_events(sampling, options->has_faults, faults));
	PM_TRY(add_events(sampling, request->has_process_lifetime, lifetime));
	PM_VECTOR_EACH(name, &options->tracepoints)
		PM_TRY(add_event(sampling, (struct pm_recorder_event){ *name }));
	PM_TRY(pm_sdt_probes_find(&sampling->probes, options, !is_dry_run));
	PM_VECTOR_EACH(probe, &sampling->probes.events)
		PM_TRY(add_event(sampling, *probe));
	return NULL;
}

static void announce_start(void *context)
{
	struct pm_sampling *sampling = context;
	sem_post(&sampling->started);
}

static struct pm_error *prepare(const struct pm_sampling_request *request, bool is_dry_run,
				struct pm_sampling **out)
{
	const struct pm_collect_options *options = request->options;
	PM_AUTO(pm_sampling) sampling = calloc(1, sizeof(*sampling));
	PM_TRY_ALLOC(sampling);
	sampling->log = request->log;
	sampling->probes = (struct pm_sdt_probes){ .log = request->log, .definitions_fd = -1 };
	sem_init(&sampling->started, 0, 0);
	sampling->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (sampling->stop_fd < 0)
		return pm_error_system(errno, "cannot prepare the recorder");
	PM_TRY(choose_events(sampling, request, is_dry_run));
	sampling->options = (struct pm_recorder_options){
		.pids = options->pids.items,
		.pid_count = options->pids.count,
		.is_system_wide = !options->pids.count,
		.events = sampling->events.items,
		.event_count = sampling->events.count,
		.frequency_hz = options->frequency_hz,
		.call_graph = PM_CALL_GRAPH_UNWOUND,
		/* One process's own tracepoints show it stop, but never show it run again. */
		.has_switch_events = options->has_scheduler_events && options->pids.count,
		.has_cpu_field = true,
		.ring_pages = options->ring_pages,
		.copies_files = options->copies_files,
		.stop_fd = &sampling->stop_fd,
		.started = announce_start,
		.context = sampling,
	};
	PM_TRY(pm_notes_new(&sampling->options.notes));
	*out = PM_MOVE(sampling);
	return NULL;
}

struct pm_error *pm_sampling_describe(const struct pm_sampling_request *request,
				      struct pm_buffer *out)
{
	PM_AUTO(pm_sampling) sampling = NULL;
	PM_TRY(prepare(request, true, &sampling));
	return sampling->events.count ? pm_recorder_describe(&sampling->options, out) : NULL;
}

static void *record(void *context)
{
	struct pm_sampling *sampling = context;
	struct pm_recording_statistics statistics;
	struct pm_error *error = pm_recorder_record(
		sampling->recorder, pm_buffer_string(&sampling->path), 0, &statistics);
	pm_recorder_detach(sampling->recorder);
	sampling->has_failed = pm_log_failure(sampling->log, PM_LOG_SAMPLES, error);
	if (sampling->has_failed)
		pm_log_add(sampling->log, PM_LOG_SAMPLES, PM_LOG_REASON,
			   "the recorder stopped early");
	announce_start(sampling); /* in case it never got that far */
	return NULL;
}

struct pm_error *pm_sampling_start(const struct pm_sampling_request *request, const char *directory,
				   struct pm_sampling **out)
{
	PM_AUTO(pm_sampling) sampling = NULL;
	PM_TRY(prepare(request, false, &sampling));
	*out = NULL;
	if (!sampling->events.count)
		return NULL;
	pm_buffer_printf(&sampling->path, "%s/" PM_RECORDING_NAME, directory);
	PM_TRY(pm_buffer_check(&sampling->path));
	PM_TRY(pm_recorder_open(&sampling->options, &sampling->recorder));
	for (size_t i = 0; i < sampling->events.count; i++) {
		const struct pm_recorder_event *event = &sampling->events.items[i];
		const char *problem = pm_recorder_event_problem(sampling->recorder, i);
		pm_log_add(sampling->log, PM_LOG_SAMPLES, problem ? PM_LOG_FAILURE : PM_LOG_STEP,
			   "%s %s%s%s", problem ? "left out" : "recording",
			   event->label ? event->label : event->name, problem ? ": " : "",
			   problem ? problem : "");
	}
	int number = pthread_create(&sampling->thread, NULL, record, sampling);
	if (number)
		return pm_error_system(number, "cannot start the recorder");
	sampling->has_thread = true;
	while (sem_wait(&sampling->started) != 0 && errno == EINTR)
		continue;
	*out = PM_MOVE(sampling);
	return NULL;
}

bool pm_sampling_has_failed(const struct pm_sampling *sampling)
{
	return sampling && sampling->has_failed;
}

void pm_sampling_stop(struct pm_sampling *sampling)
{
	if (!sampling)
		return;
	if (sampling->has_thread) {
		eventfd_write(sampling->stop_fd, 1);
		pthread_join(sampling->thread, NULL);
	}
	pm_recorder_close(sampling->recorder);
	if (sampling->options.notes)
		pm_log_notes(sampling->log, PM_LOG_SAMPLES, sampling->options.notes);
	pm_notes_free(sampling->options.notes);
	pm_sdt_probes_fini(&sampling->probes);
	PM_VECTOR_FINI(&sampling->events);
	pm_buffer_fini(&sampling->path);
	pm_file_close(&sampling->stop_fd);
	sem_destroy(&sampling->started);
	free(sampling);
}
