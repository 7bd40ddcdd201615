#include "record/recorder.h"

#include "os/child.h"
#include "os/clock.h"
#include "record/events/remedies.h"
#include "record/hotplug.h"
#include "record/open_events.h"
#include "record/own_sampler.h"
#include "record/recording_file.h"
#include "record/synthesize/synthesize.h"
#include "record/unwind/live_stacks.h"
#include "record/unwind/stack_copy.h"
#include "record/waits/watch.h"

#include <errno.h>
#include <poll.h>
#include <time.h>

#define ROUND_NS (100 * PM_NS_PER_MS)
#define ATTACH_TRIES 4

struct pm_recorder {
	struct pm_recorder_options options;
	struct pm_plan plan;
	struct pm_child child;
	struct pm_targets attached; /* the options' pids */
	struct pm_targets command;
	struct pm_counter_set counters;
	struct pm_hotplug hotplug;
	struct pm_own_sampler *own_sampler; /* unless the kernel takes all samples */
	struct pm_live_stacks *live_stacks; /* while the file is written, if any event unwinds */
	struct pm_wait_watch waits;
	struct pm_buffer records;
	uint64_t started_ns;
	bool is_detached;
};

struct pm_error *pm_recorder_describe(const struct pm_recorder_options *options,
				      struct pm_buffer *out)
{
	PM_SCOPED(pm_plan) plan = { 0 };
	PM_TRY(pm_plan_init(&plan, options, true));
	pm_plan_describe(&plan, options, out);
	return pm_buffer_check(out);
}

static struct pm_error *list_scope(const struct pm_recorder *recorder, struct pm_scope *out)
{
	return pm_scope_list(out, &recorder->options, &recorder->attached, recorder->child.pid);
}

static struct pm_error *open_events(struct pm_recorder *recorder, const struct pm_scope *scope)
{
	struct pm_plan *plan = &recorder->plan;
	if (!plan->perf_refusal)
		PM_TRY(pm_events_open(plan, &recorder->options, scope, &recorder->counters));
	return recorder->own_sampler ?
		       pm_own_sampler_attach(recorder->own_sampler, scope, recorder->child.pid) :
		       NULL;
}

static struct pm_error *count_new_threads(const struct pm_recorder *recorder,
					  const struct pm_id_list *known, size_t *out_count)
{
	PM_SCOPED(pm_map) is_known = { 0 };
	PM_VECTOR_EACH(tid, &known->ids)
		PM_TRY_ALLOC(pm_map_entry(&is_known, (uint64_t)*tid));
	PM_SCOPED(pm_scope) scope = { 0 };
	PM_TRY(list_scope(recorder, &scope));
	*out_count = 0;
	PM_VECTOR_EACH(tid, &scope.threads.ids)
		*out_count += !pm_map_find(&is_known, (uint64_t)*tid);
	return NULL;
}

/**
 * A thread that starts meanwhile may or may not have inherited the events. Opening them on it too
 * could count it twice, so the whole attempt is repeated instead.
 */
static struct pm_error *attach(struct pm_recorder *recorder)
{
	for (int tries = 1;; tries++) {
		PM_SCOPED(pm_scope) scope = { 0 };
		PM_TRY(list_scope(recorder, &scope));
		PM_TRY(open_events(recorder, &scope));
		size_t unsure;
		PM_TRY(count_new_threads(recorder, &scope.threads, &unsure));
		unsure *= !recorder->plan.perf_refusal; /* an agent follows them all */
		if (!unsure || tries == ATTACH_TRIES) {
			pm_scope_report(&scope, recorder->options.notes);
			pm_notes_count(
				recorder->options.notes, PM_NOTE_WARNING, unsure,
				"{count} thread{s} started while attaching and may be missed");
			return NULL;
		}
		pm_counter_set_fini(&recorder->counters);
	}
}

static struct pm_error *fork_command(struct pm_recorder *recorder)
{
	const struct pm_recorder_options *options = &recorder->options;
	char *const *environment = NULL;
	if (recorder->own_sampler && pm_recorder_follows_command(options))
		PM_TRY(pm_own_sampler_prepare_command(recorder->own_sampler, &environment));
	PM_TRY(pm_child_fork(&recorder->child, options->command, environment,
			     options->keeps_standard_output));
	return pm_targets_add(&recorder->command, recorder->child.pid, false);
}

struct pm_error *pm_recorder_open(const struct pm_recorder_options *options,
				  struct pm_recorder **out)
{
	PM_AUTO(pm_recorder) recorder = calloc(1, sizeof(*recorder));
	PM_TRY_ALLOC(recorder);
	recorder->options = *options;
	recorder->waits = (struct pm_wait_watch){ &recorder->plan, &recorder->counters };
	PM_TRY(pm_plan_init(&recorder->plan, options, false));
	pm_stack_copy_plan(&recorder->plan, options);
	for (size_t i = 0; i < options->pid_count; i++)
		PM_TRY(pm_targets_add(&recorder->attached, options->pids[i],
				      options->names_threads));
	PM_TRY(pm_own_sampler_open(&recorder->plan, &recorder->options, &recorder->own_sampler));
	if (options->command)
		PM_TRY(fork_command(recorder));
	PM_TRY(attach(recorder));
	*out = PM_MOVE(recorder);
	return NULL;
}

static int compare_ids(const void *a, const void *b)
{
	return PM_COMPARE(*(const int *)a, *(const int *)b);
}

static struct pm_error *put_kernel(struct pm_recorder *recorder, struct pm_recording_file *file)
{
	bool sees_kernel = false;
	PM_VECTOR_EACH(event, &recorder->plan.events)
		sees_kernel |= !recorder->plan.perf_refusal && !event->problem &&
			       !event->attr.exclude_kernel;
	PM_SCOPED(pm_packer) records = { 0 };
	if (sees_kernel && !pm_synthesize_kernel(&recorder->plan.first->attr, &records)) {
		PM_AUTO(pm_error) remedy = pm_remedy_for_kernel_names();
		pm_notes_add(recorder->options.notes, PM_NOTE_WARNING,
			     "kernel addresses are hidden, so kernel frames will have no names; %s",
			     pm_error_message(remedy));
	}
	return pm_recording_file_put(file, &records.bytes);
}

static struct pm_error *start_watching_waits(struct pm_recorder *recorder)
{
	if (!recorder->plan.wait_stacks)
		return NULL;
	PM_SCOPED(pm_scope) scope = { 0 };
	if (!recorder->plan.starts_on_exec)
		PM_TRY(list_scope(recorder, &scope));
	else if (recorder->options.window_count)
		PM_TRY(pm_kernel_threads(recorder->child.pid, &scope.threads));
	return pm_wait_watch_start(&recorder->waits, &scope.threads);
}

static struct pm_error *set_sampling(struct pm_recorder *recorder, bool is_enabled)
{
	if (recorder->counters.is_enabled == is_enabled)
		return NULL;
	pm_wait_watch_stop(&recorder->waits);
	pm_counter_set_enable(&recorder->counters, is_enabled);
	if (is_enabled)
		PM_TRY(start_watching_waits(recorder));
	return recorder->own_sampler ? pm_own_sampler_enable(recorder->own_sampler, is_enabled) :
				       NULL;
}

/** Switches the events as the options' windows say, and gives the time when that is next due. */
static struct pm_error *follow_windows(struct pm_recorder *recorder, uint64_t *out_due_ns)
{
	const struct pm_recorder_options *options = &recorder->options;
	uint64_t elapsed_ns = pm_clock_ns(CLOCK_MONOTONIC) - recorder->started_ns;
	for (size_t i = 0; i < options->window_count; i++) {
		const struct pm_time_window *window = &options->windows[i];
		if (elapsed_ns >= window->end_ns)
			continue;
		bool is_inside = elapsed_ns >= window->start_ns;
		*out_due_ns = pm_saturating_add(recorder->started_ns,
						is_inside ? window->end_ns : window->start_ns);
		return set_sampling(recorder, is_inside);
	}
	*out_due_ns = UINT64_MAX;
	return options->window_count ? set_sampling(recorder, false) : NULL;
}

/** The events come on before /proc is read, so that no mapping falls between the two. */
static struct pm_error *begin(struct pm_recorder *recorder, struct pm_recording_file *file)
{
	PM_TRY(put_kernel(recorder, file));
	PM_TRY(pm_live_stacks_open(&recorder->plan, recorder->options.copies_files,
				   &recorder->counters, &recorder->live_stacks));
	if (!recorder->plan.starts_on_exec)
		PM_TRY(set_sampling(recorder, !recorder->options.window_count));
	if (!recorder->options.window_count)
		PM_TRY(start_watching_waits(recorder));
	/* Listed anew, as a process that started since attaching has inherited the events. */
	PM_SCOPED(pm_scope) scope = { 0 };
	PM_TRY(list_scope(recorder, &scope));
	PM_VECTOR_SORT(&scope.processes.ids, compare_ids);
	if (recorder->options.is_system_wide)
		PM_TRY(pm_kernel_processes(&scope.processes));
	PM_SCOPED(pm_packer) records = { 0 };
	PM_VECTOR_EACH(pid, &scope.processes.ids) {
		PM_TRY(pm_synthesize_process(*pid, &recorder->plan.first->attr, &records));
		if (recorder->live_stacks)
			PM_TRY(pm_live_stacks_learn(recorder->live_stacks, &records.bytes));
		PM_TRY(pm_recording_file_put(file, &records.bytes));
	}
	/* An output that takes nothing should show before the command runs. */
	PM_TRY(pm_writer_flush(file->writer));
	recorder->started_ns = pm_clock_ns(CLOCK_MONOTONIC);
	return recorder->child.pid ? pm_child_start(&recorder->child) : NULL;
}

static struct pm_error *drain_unwound(struct pm_recorder *recorder, struct pm_recording_file *file,
				      bool is_last)
{
	PM_TRY(pm_live_stacks_take(recorder->live_stacks, is_last, &recorder->records));
	bool compresses = !recorder->options.never_compresses &&
			  pm_live_stacks_are_bulky(recorder->live_stacks);
	return compresses ? pm_writer_compress(file->writer, 1) : NULL;
}

static struct pm_error *take_records_of_waits(struct pm_recorder *recorder, bool is_last)
{
	struct pm_buffer *own = &recorder->waits.records.bytes;
	if (is_last)
		pm_wait_watch_stop(&recorder->waits);
	PM_TRY(pm_buffer_check(own));
	if (recorder->live_stacks)
		pm_live_stacks_add(recorder->live_stacks, own);
	else
		pm_buffer_bytes(&recorder->records, own->data, own->size);
	own->size = 0;
	return NULL;
}

static struct pm_error *drain(struct pm_recorder *recorder, struct pm_recording_file *file,
			      bool is_last)
{
	struct pm_buffer *records = &recorder->records;
	PM_TRY(take_records_of_waits(recorder, is_last));
	if (recorder->own_sampler)
		PM_TRY(pm_own_sampler_take(recorder->own_sampler, records));
	if (recorder->live_stacks) {
		PM_TRY(drain_unwound(recorder, file, is_last));
	} else {
		PM_VECTOR_EACH(ring, &recorder->counters.rings)
			pm_ring_take(ring, records);
	}
	if (recorder->own_sampler)
		PM_TRY(pm_own_sampler_follow(recorder->own_sampler, records));
	PM_TRY(pm_wait_watch_follow(&recorder->waits, records));
	/* What was missed is known only now, and is stored with the bursts. */
	if (recorder->own_sampler && is_last) {
		PM_TRY(pm_own_sampler_settle(recorder->own_sampler));
		if (recorder->plan.looks_ahead)
			PM_TRY(pm_own_sampler_take(recorder->own_sampler, records));
	}
	return pm_recording_file_put_round(file, records);
}

/** Sleeps until a ring fills, a target ends, a stop is asked for, or @deadline_ns comes. */
static struct pm_error *await(struct pm_recorder *recorder, uint64_t deadline_ns,
			      bool *out_is_stopped)
{
	PM_AUTO_FREE PM_VECTOR(struct pollfd) watches = { 0 };
	PM_TRY(PM_VECTOR_PUSH(&watches, (struct pollfd){ *recorder->options.stop_fd, POLLIN }));
	if (recorder->live_stacks) {
		int ready_fd = pm_live_stacks_descriptor(recorder->live_stacks);
		PM_TRY(PM_VECTOR_PUSH(&watches, (struct pollfd){ ready_fd, POLLIN }));
	} else {
		PM_VECTOR_EACH(ring, &recorder->counters.rings)
			PM_TRY(PM_VECTOR_PUSH(&watches, (struct pollfd){ ring->fd, POLLIN }));
	}
	int own_fd = recorder->own_sampler ? pm_own_sampler_descriptor(recorder->own_sampler) : -1;
	PM_TRY(PM_VECTOR_PUSH(&watches, (struct pollfd){ own_fd, POLLIN }));
	PM_VECTOR_EACH(target, &recorder->attached.processes)
		PM_TRY(PM_VECTOR_PUSH(&watches, (struct pollfd){ target->watch_fd, POLLIN }));
	PM_VECTOR_EACH(target, &recorder->command.processes)
		PM_TRY(PM_VECTOR_PUSH(&watches, (struct pollfd){ target->watch_fd, POLLIN }));
	uint64_t now_ns = pm_clock_ns(CLOCK_MONOTONIC);
	uint64_t sleep_ns = deadline_ns > now_ns ? PM_MIN(deadline_ns - now_ns, ROUND_NS) : 0;
	const struct timespec timeout = { .tv_nsec = (long)sleep_ns };
	if (ppoll(watches.items, watches.count, &timeout, NULL) < 0 && errno != EINTR)
		return pm_error_system(errno, "cannot wait for records");
	*out_is_stopped = watches.items[0].revents != 0;
	return NULL;
}

static uint64_t deadline_after(uint64_t duration_ns)
{
	return duration_ns ? pm_saturating_add(pm_clock_ns(CLOCK_MONOTONIC), duration_ns) :
			     UINT64_MAX;
}

static struct pm_error *run(struct pm_recorder *recorder, struct pm_recording_file *file,
			    uint64_t duration_ns)
{
	const struct pm_recorder_options *options = &recorder->options;
	uint64_t delay_ns = options->window_count ? options->windows[0].start_ns : 0;
	uint64_t deadline_ns = pm_saturating_add(deadline_after(duration_ns), delay_ns);
	for (;;) {
		PM_TRY(pm_hotplug_follow(&recorder->hotplug, &recorder->plan, &recorder->counters,
					 options->notes));
		bool is_full = options->max_file_bytes &&
			       pm_writer_size(file->writer) >= options->max_file_bytes;
		uint64_t switch_ns = 0;
		if (!is_full)
			PM_TRY(follow_windows(recorder, &switch_ns));
		uint64_t due_ns = PM_MIN(switch_ns, pm_wait_watch_tick(&recorder->waits));
		bool is_stopped = false;
		PM_TRY(await(recorder, PM_MIN(deadline_ns, due_ns), &is_stopped));
		bool has_ended = pm_targets_have_ended(&recorder->attached) ||
				 pm_targets_have_ended(&recorder->command);
		bool is_last = has_ended || is_stopped || is_full ||
			       pm_clock_ns(CLOCK_MONOTONIC) >= deadline_ns;
		PM_TRY(drain(recorder, file, is_last));
		file->statistics.end = has_ended  ? PM_END_OF_TARGET :
				       is_stopped ? PM_END_BY_REQUEST :
				       is_full	  ? PM_END_OF_ROOM :
						    PM_END_OF_DURATION;
		if (is_last)
			return NULL;
	}
}

/** The kernel reports a loss with the next record that fits, so one at the very end never is. */
static struct pm_error *put_final_losses(struct pm_recorder *recorder,
					 struct pm_recording_file *file)
{
	uint64_t known = file->statistics.lost_records;
	uint64_t all = pm_counter_set_losses(&recorder->counters);
	const struct pm_planned_event *event = recorder->plan.first;
	PM_SCOPED(pm_packer) record = { 0 };
	if (all > known)
		pm_synthesize_losses(pm_load_u64(event->ids.data, false), all - known, &event->attr,
				     &record);
	return pm_recording_file_put(file, &record.bytes);
}

struct pm_error *pm_recorder_record(struct pm_recorder *recorder, const char *path,
				    uint64_t duration_ns, struct pm_recording_statistics *out)
{
	if (recorder->is_detached)
		return pm_error_new(PM_EUSAGE, "the recorder has been detached");
	PM_SCOPED(pm_recording_file) file = { &recorder->options, &recorder->plan };
	PM_TRY(pm_recording_file_open(&file, path));
	PM_TRY(begin(recorder, &file));
	PM_TRY(pm_recording_file_publish(&file));
	if (recorder->options.started)
		recorder->options.started(recorder->options.context);
	uint64_t start_ns = pm_clock_ns(CLOCK_MONOTONIC);
	struct pm_error *failure = run(recorder, &file, duration_ns);
	file.statistics.duration_ns = pm_clock_ns(CLOCK_MONOTONIC) - start_ns;
	if (!failure)
		failure = put_final_losses(recorder, &file);
	if (!failure && recorder->own_sampler)
		failure = pm_own_sampler_report(recorder->own_sampler);
	if (recorder->live_stacks)
		pm_live_stacks_report(recorder->live_stacks, recorder->options.notes);
	pm_live_stacks_close(PM_MOVE(recorder->live_stacks));
	failure = pm_recording_file_finish(&file, failure);
	*out = file.statistics;
	return failure;
}

const char *pm_recorder_event_problem(const struct pm_recorder *recorder, size_t index)
{
	return recorder->plan.events.items[index].problem;
}

const char *pm_recorder_how_to_sample_more(const struct pm_recorder *recorder)
{
	return pm_plan_how_to_sample(&recorder->plan, true);
}

void pm_recorder_detach(struct pm_recorder *recorder)
{
	pm_hotplug_fini(&recorder->hotplug);
	recorder->is_detached = true;
	pm_own_sampler_close(PM_MOVE(recorder->own_sampler));
	pm_live_stacks_close(PM_MOVE(recorder->live_stacks));
	pm_counter_set_fini(&recorder->counters);
}

pid_t pm_recorder_command_pid(const struct pm_recorder *recorder)
{
	return recorder->child.pid;
}

bool pm_recorder_wait(struct pm_recorder *recorder, uint64_t timeout_ns, int *out_status)
{
	pm_recorder_detach(recorder);
	pm_targets_fini(&recorder->attached);
	pm_child_fini(&recorder->child);
	uint64_t deadline_ns = deadline_after(timeout_ns);
	for (bool is_stopped = false; !pm_child_reap(&recorder->child);) {
		if (is_stopped || pm_clock_ns(CLOCK_MONOTONIC) >= deadline_ns)
			return false;
		pm_error_free(await(recorder, deadline_ns, &is_stopped));
	}
	*out_status = recorder->child.status;
	return true;
}

void pm_recorder_close(struct pm_recorder *recorder)
{
	if (!recorder)
		return;
	pm_recorder_detach(recorder);
	pm_child_fini(&recorder->child);
	pm_targets_fini(&recorder->attached);
	pm_targets_fini(&recorder->command);
	pm_wait_watch_fini(&recorder->waits);
	pm_buffer_fini(&recorder->records);
	pm_plan_fini(&recorder->plan);
	free(recorder);
}
