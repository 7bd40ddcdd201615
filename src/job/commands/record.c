#include "base/text.h"
#include "job/command.h"
#include "job/live/continuous.h"
#include "job/live/next_step.h"
#include "job/live/record_flags.h"

#include <inttypes.h>
#include <signal.h>

/* Time for a program to act on a signal that was sent to its whole process group. */
#define GRACE_NS (PM_NS_PER_SECOND / 4)

/**
 * Waits for the recorded program and returns its status. A request to stop that has not reached it
 * is passed on as a signal, and dying of that is no failure.
 */
static int await_program(const struct pm_frontend *frontend, struct pm_recorder *recorder,
			 int *stop_fd)
{
	int status = 0;
	int passed_on = 0;
	while (!pm_recorder_wait(recorder, 0, &status)) {
		int signal_number = SIGTERM;
		if (frontend->take_signal)
			signal_number = frontend->take_signal(frontend->context);
		else
			*stop_fd = -1;
		if (!signal_number)
			continue;
		if (pm_recorder_wait(recorder, GRACE_NS, &status))
			break;
		passed_on = signal_number;
		kill(pm_recorder_command_pid(recorder), passed_on);
	}
	return passed_on && status == 128 + passed_on ? 0 : status;
}

static void summarize(struct pm_notes *notes, const char *path,
		      const struct pm_recording_statistics *statistics)
{
	bool is_piped = pm_text_equal(path, "-");
	bool is_small = statistics->file_bytes < 100000;
	pm_notes_add(
		notes, PM_NOTE_SUMMARY, "wrote %" PRIu64 " sample%s from %.2f s to %s (%.1f %s)",
		statistics->samples, pm_text_plural(statistics->samples),
		(double)statistics->duration_ns / 1e9, is_piped ? "standard output" : path,
		(double)statistics->file_bytes / (is_small ? 1e3 : 1e6), is_small ? "KB" : "MB");
}

static struct pm_error *record_once(const struct pm_job *job, struct pm_recorder *recorder)
{
	const char *path = job->settings->output ? job->settings->output : "perf.data";
	uint64_t duration_ns = PM_OPTIONS(job->settings, pm_record_options)->duration_ns;
	struct pm_recording_statistics statistics;
	PM_TRY(pm_recorder_record(recorder, path, duration_ns, &statistics));
	bool is_empty = !statistics.samples && !statistics.has_switches;
	if (is_empty && pm_notes_has(job->notes, PM_NOTE_WARNING))
		return pm_error_new(PM_EEMPTY, "there are no samples; see the warnings above");
	if (is_empty)
		return pm_error_new(PM_EEMPTY,
				    "there are no samples: the target was idle or brief; "
				    "record longer, or %s",
				    pm_recorder_how_to_sample_more(recorder));
	summarize(job->notes, path, &statistics);
	if (statistics.samples && !pm_text_equal(path, "-"))
		pm_note_next_step(job, path, &statistics);
	if (statistics.end == PM_END_OF_ROOM)
		pm_notes_add(job->notes, PM_NOTE_WARNING,
			     "the recording stopped early, at --max-size");
	if ((statistics.end == PM_END_OF_DURATION || statistics.end == PM_END_OF_ROOM) &&
	    pm_recorder_command_pid(recorder))
		pm_notes_add(job->notes, PM_NOTE_SUMMARY, "waiting for the command to end");
	return NULL;
}

static struct pm_error *run(const struct pm_job *job)
{
	int stop_fd = -1;
	struct pm_recorder_options options = PM_OPTIONS(job->settings, pm_record_options)->recorder;
	options.notes = job->notes;
	options.copies_files = job->settings->search.copies_files;
	options.stop_fd = &stop_fd;
	if (job->settings->is_dry_run) {
		PM_SCOPED(pm_buffer) text = { 0 };
		PM_TRY(pm_recorder_describe(&options, &text));
		return pm_output_save("-", 0, &text);
	}
	/* The program is forked first, so that it inherits none of our changes to signals. */
	PM_AUTO(pm_recorder) recorder = NULL;
	PM_TRY(pm_recorder_open(&options, &recorder));
	/* Suspending the recorder could leave a thread of another job held. */
	bool holds_threads = !pm_recorder_follows_command(&options) && options.branches;
	PM_TRY(pm_job_prepare_process(job, PM_NEED_STOP_SIGNALS | PM_NEED_CHILD_STATUS |
						   (holds_threads ? PM_NEED_NO_SUSPEND : 0)));
	stop_fd = *job->frontend->stop_fd;
	pm_job_show_notes(job);
	struct pm_error *error = pm_continuous_is_wanted(job->settings) ?
					 pm_continuous_run(job, &options, recorder) :
					 record_once(job, recorder);
	pm_recorder_detach(recorder);
	pm_job_show_notes(job);
	*job->frontend->exit_status = await_program(job->frontend, recorder, &stop_fd);
	return error;
}

static struct pm_error *settle(struct pm_settings *settings, struct pm_notes *notes)
{
	PM_TRY(pm_record_flags_settle(settings, notes));
	return pm_continuous_is_wanted(settings) ? pm_continuous_settle(settings) : NULL;
}

const struct pm_command pm_command_record = {
	.name = "record",
	.summary = "Record a perf.data, with branch stacks even where the hardware has none",
	.usage = "[-o OUT] [--branches] [-g] (-- COMMAND... | -p PID | -a)",
	.examples = "  perfmill record -g -- ./server --port 8080\n"
		    "  perfmill record --branches -o train.data -- ./compiler big.c\n"
		    "  perfmill record -p 4242 --duration 30 --call-graph dwarf -z\n"
		    "  perfmill record -a --every 10m --duration 10s --output-dir digests\n",
	.operands = PM_OPERANDS_PROGRAM,
	.flags = { pm_record_flags, pm_continuous_flags },
	.settle = settle,
	.run = run,
};
