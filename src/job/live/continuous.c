#include "job/live/continuous.h"

#include "base/file.h"
#include "base/text.h"
#include "job/command.h"
#include "job/live/record_options.h"
#include "os/clock.h"
#include "os/process.h"
#include "pipeline/labels.h"
#include "record/burst_folder.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_BURST_NS (10 * PM_NS_PER_SECOND)
#define DEFAULT_LABELS "comm" /* ids differ on every host, and would keep equal stacks apart */
#define TARGET_CHECK_MS 250
#define ATTACH_ATTEMPTS 5

struct plan {
	uint64_t every_ns; /* from the start of one burst to that of the next */
	uint64_t burst_ns;
	uint64_t burst_limit;
	const char *labels;
	struct pm_burst_folder folder;
};

static PM_DEFINE_OPTIONS(plan, .burst_limit = UINT64_MAX, .labels = DEFAULT_LABELS,
			 .folder = { "", PM_GIB });

const struct pm_flag pm_continuous_flags[] = {
	{ "every", 0, "TIME", "record for --duration this often, and keep only digests",
	  PM_AS_DURATION(plan, every_ns) },
	{ "output-dir", 0, "DIR", "the folder for the digests of --every",
	  PM_AS_TEXT(plan, folder.path) },
	{ "max-disk", 0, "SIZE", "delete the oldest digests past this size (default: 1G)",
	  PM_AS_SIZE(plan, folder.limit_bytes) },
	{ "bursts", 0, "N", "end after this many bursts",
	  PM_AS_NUMBER(plan, burst_limit, 1, UINT64_MAX) },
	{ "labels", 0, "NAME,...", "what the digests tell samples apart by (default: comm)",
	  PM_AS_TEXT(plan, labels) },
	{ 0 },
};

/** A process. Its start time tells it from a later one that was given the same id. */
struct target {
	pid_t pid;
	uint64_t started;
};

struct series {
	const struct pm_job *job;
	const struct plan *plan;
	const struct pm_recorder_options *options;
	struct pm_recorder *first;
	char *scratch_folder; /* private, since a recording may hold stack dumps */
	const char *scratch_path;

	struct target command;
	PM_VECTOR(struct target) targets;
	PM_VECTOR(pid_t) pids; /* for the next burst */
	bool has_ended;
	uint64_t digests;
};

static void series_fini(struct series *series)
{
	if (series->scratch_path) {
		unlink(series->scratch_path);
		rmdir(series->scratch_folder);
	}
	PM_VECTOR_FINI(&series->targets);
	PM_VECTOR_FINI(&series->pids);
}

/* Targets. */

static struct target identify(pid_t pid)
{
	struct pm_live_process process = { 0 };
	pm_live_process_read(pid, &process);
	return (struct target){ pid, process.start_ticks };
}

static bool is_alive(struct target target)
{
	struct pm_live_process process;
	return pm_live_process_read(target.pid, &process) && process.start_ticks == target.started;
}

static struct pm_error *list_living_targets(struct series *series)
{
	series->pids.count = 0;
	PM_VECTOR_EACH(target, &series->targets) {
		if (is_alive(*target))
			PM_TRY(PM_VECTOR_PUSH(&series->pids, target->pid));
	}
	if (!pm_recorder_follows_command(series->options))
		return NULL;
	return PM_VECTOR_PUSH(&series->pids, series->command.pid);
}

/** Sleeps until @deadline_ns, or sets `has_ended` as soon as there is no more to record. */
static struct pm_error *wait_until(struct series *series, uint64_t deadline_ns)
{
	const struct pm_recorder_options *options = series->options;
	struct pollfd stop = { *options->stop_fd, POLLIN, 0 };
	for (;;) {
		uint64_t now = pm_clock_ns(CLOCK_MONOTONIC);
		uint64_t left_ms = now < deadline_ns ? (deadline_ns - now) / PM_NS_PER_MS : 0;
		series->has_ended = poll(&stop, 1, (int)PM_MIN(left_ms, TARGET_CHECK_MS)) > 0;
		series->has_ended |= options->command && !is_alive(series->command);
		PM_TRY(list_living_targets(series));
		series->has_ended |= options->pid_count && !series->pids.count;
		if (series->has_ended || !left_ms)
			return NULL;
	}
}

/* One burst. */

static struct pm_error *record_first_burst(struct series *series,
					   struct pm_recording_statistics *out)
{
	struct pm_error *error = pm_recorder_record(series->first, series->scratch_path,
						    series->plan->burst_ns, out);
	pm_recorder_detach(series->first);
	return error;
}

static struct pm_error *attach(struct series *series, struct pm_recorder_options *options,
			       struct pm_recorder **out)
{
	PM_TRY(list_living_targets(series));
	options->pids = series->pids.items;
	options->pid_count = series->pids.count;
	return pm_recorder_open(options, out);
}

/** Each burst opens its events afresh, so that the target pays nothing in between. */
static struct pm_error *record_later_burst(struct series *series,
					   struct pm_recording_statistics *out)
{
	struct pm_recorder_options options = *series->options;
	options.command = NULL;
	options.notes = NULL; /* the first burst has told of the fallbacks */
	PM_AUTO(pm_recorder) recorder = NULL;
	/* A process may end between being listed and being attached to. */
	for (unsigned attempt = 1; !recorder && attempt < ATTACH_ATTEMPTS; attempt++)
		pm_error_free(attach(series, &options, &recorder));
	if (!recorder)
		PM_TRY(attach(series, &options, &recorder));
	PM_TRY(pm_recorder_record(recorder, series->scratch_path, series->plan->burst_ns, out));
	pm_notes_count(series->job->notes, PM_NOTE_WARNING, out->lost_records,
		       "lost {count} record{s}; sample less often with -F");
	return NULL;
}

/** A job of its own, so that no binary stays open and a new release of one is seen. */
static struct pm_error *make_digest(struct series *series, const char *path)
{
	PM_SCOPED(pm_settings) settings = { .output = path,
					    .labels = series->plan->labels,
					    .pipeline.jobs = 1 };
	/* Later bursts would only say the same again. */
	const struct pm_frontend frontend = { .notes = series->digests ? NULL : series->job->notes,
					      .handles_sigbus =
						      series->job->frontend->handles_sigbus };
	PM_TRY(pm_settings_add_input(&settings, series->scratch_path, 1));
	return pm_command_run(&pm_command_convert, &settings, &frontend);
}

static struct pm_error *run_burst(struct series *series, bool is_first)
{
	PM_SCOPED(pm_buffer) name = { 0 };
	pm_burst_folder_put_path(&series->plan->folder, &name);
	const char *path = pm_buffer_string(&name);
	PM_TRY(pm_buffer_check(&name));
	struct pm_recording_statistics recorded;
	PM_TRY(is_first ? record_first_burst(series, &recorded) :
			  record_later_burst(series, &recorded));
	if (!recorded.samples) {
		pm_notes_add(series->job->notes, PM_NOTE_SUMMARY,
			     "this burst had no samples, so it has no digest");
		return NULL;
	}
	PM_TRY(make_digest(series, path));
	series->digests++;
	pm_notes_add(series->job->notes, PM_NOTE_SUMMARY, "wrote %s (%" PRIu64 " sample%s)", path,
		     recorded.samples, pm_text_plural(recorded.samples));
	return pm_burst_folder_prune(&series->plan->folder, path, series->job->notes);
}

/* The series. */

bool pm_continuous_is_wanted(const struct pm_settings *settings)
{
	PM_VECTOR_EACH(flag, &settings->given) {
		if (pm_flag_is_in(*flag, pm_continuous_flags))
			return true;
	}
	return false;
}

struct pm_error *pm_continuous_settle(struct pm_settings *settings)
{
	struct plan *plan = PM_OPTIONS_TO_SET(settings, plan);
	struct pm_record_options *record = PM_OPTIONS_TO_SET(settings, pm_record_options);
	PM_TRY_ALLOC(plan && record);
	struct pm_recorder_options *options = &record->recorder;
	if (!plan->every_ns || !*plan->folder.path)
		return pm_error_new(PM_EUSAGE, "--every and --output-dir go together, as in "
					       "--every 10m --duration 10s --output-dir DIR");
	if (settings->output)
		return pm_error_new(PM_EUSAGE, "--every writes into --output-dir; leave out -o");
	plan->burst_ns = record->duration_ns ? record->duration_ns :
					       PM_MIN(DEFAULT_BURST_NS, plan->every_ns);
	if (plan->burst_ns > plan->every_ns)
		return pm_error_new(PM_EUSAGE, "--duration is longer than --every; shorten it");
	PM_TRY(pm_labels_choose(plan->labels, &(struct pm_label_choice){ 0 }));
	if (options->window_count || options->max_file_bytes)
		return pm_error_new(PM_EUSAGE, "-D and --max-size are for one recording; with "
					       "--every, use --duration and --max-disk");
	options->skips_jit_files = true;
	options->is_system_wide |= !options->command && pm_recorder_follows_command(options);
	if (options->call_graph == PM_CALL_GRAPH_NONE && options->branches == PM_BRANCHES_NONE)
		options->call_graph = PM_CALL_GRAPH_UNWOUND;
	return pm_burst_folder_init(&plan->folder);
}

static struct pm_error *begin(struct series *series)
{
	struct pm_arena *arena = series->job->arena;
	const char *temporary = pm_file_temporary_directory();
	PM_TRY_ALLOC(series->scratch_folder =
			     pm_arena_printf(arena, "%s/perfmill-XXXXXX", temporary));
	if (!mkdtemp(series->scratch_folder))
		return pm_error_system(errno, "cannot make a folder in %s (set TMPDIR)", temporary);
	PM_TRY_ALLOC(series->scratch_path =
			     pm_arena_printf(arena, "%s/burst.data", series->scratch_folder));
	for (size_t i = 0; i < series->options->pid_count; i++)
		PM_TRY(PM_VECTOR_PUSH(&series->targets, identify(series->options->pids[i])));
	if (series->options->command)
		series->command = identify(pm_recorder_command_pid(series->first));
	return NULL;
}

struct pm_error *pm_continuous_run(const struct pm_job *job,
				   const struct pm_recorder_options *options,
				   struct pm_recorder *first)
{
	const struct plan *plan = PM_OPTIONS(job->settings, plan);
	PM_SCOPED(series) series = { .job = job, .plan = plan, .options = options, .first = first };
	PM_TRY(begin(&series));
	for (uint64_t burst = 1; !series.has_ended; burst++) {
		uint64_t next_ns = pm_saturating_add(pm_clock_ns(CLOCK_MONOTONIC), plan->every_ns);
		PM_AUTO(pm_error) error = run_burst(&series, burst == 1);
		unlink(series.scratch_path);
		/* A first failure is a matter of set-up; a later one, such as a full disk, may
		 * pass. */
		if (error && burst == 1)
			return PM_MOVE(error);
		if (error)
			pm_notes_add(job->notes, PM_NOTE_WARNING, "a burst failed: %s",
				     pm_error_message(error));
		pm_job_show_notes(job);
		if (burst == plan->burst_limit)
			break;
		PM_TRY(wait_until(&series, next_ns));
	}
	if (!series.digests)
		return pm_error_new(PM_EEMPTY,
				    "no burst had any samples, so no digest was written; "
				    "was the target idle?");
	return NULL;
}
