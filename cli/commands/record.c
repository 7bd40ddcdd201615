#include "base/file.h"
#include "base/text.h"
#include "cli/messages.h"
#include "job/live/record_flags.h"
#include "job/live/continuous.h"
#include "record/recorder.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* Time for a command to act on a signal that was sent to its whole process group. */
#define GRACE_NS (PM_NS_PER_SECOND / 4)

static bool is_ignored(int signal_number)
{
	struct sigaction action;
	return sigaction(signal_number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

/** Turns the signals that end a recording into a descriptor. The command is forked before this. */
static struct pm_error *catch_signals(int *out_fd)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGQUIT);
	sigaddset(&signals, SIGTERM);
	if (!is_ignored(SIGHUP))
		sigaddset(&signals, SIGHUP);
	/* Where SIGCHLD is ignored, the command's exit status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	*out_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	return *out_fd < 0 ? pm_error_system(errno, "cannot catch signals") : NULL;
}

/**
 * Waits for the command and returns its status. A signal from the terminal has reached it too; one
 * that was sent to the recorder alone is passed on, and dying of that is no failure.
 */
static int await_command(struct pm_recorder *recorder, int signal_fd)
{
	int status = 0;
	int passed_on = 0;
	while (!pm_recorder_wait(recorder, 0, &status)) {
		struct signalfd_siginfo caught;
		if (read(signal_fd, &caught, sizeof(caught)) != sizeof(caught) ||
		    caught.ssi_code == SI_KERNEL)
			continue;
		if (pm_recorder_wait(recorder, GRACE_NS, &status))
			break;
		/* A shell's background job ignores SIGINT and SIGQUIT, and so does its command. */
		passed_on = is_ignored((int)caught.ssi_signo) ? SIGTERM : (int)caught.ssi_signo;
		kill(pm_recorder_command_pid(recorder), passed_on);
	}
	return passed_on && status == 128 + passed_on ? 0 : status;
}

static void summarize(const struct invocation *invocation, const char *path,
		      const struct pm_recording_statistics *statistics)
{
	struct pm_notes *notes = invocation->job->notes;
	bool is_piped = pm_text_equal(path, "-");
	bool is_small = statistics->file_bytes < 100000;
	pm_notes_add(
		notes, PM_NOTE_SUMMARY, "wrote %" PRIu64 " sample%s from %.2f s to %s (%.1f %s)",
		statistics->samples, pm_text_plural(statistics->samples),
		(double)statistics->duration_ns / 1e9, is_piped ? "standard output" : path,
		(double)statistics->file_bytes / (is_small ? 1e3 : 1e6), is_small ? "KB" : "MB");
	if (statistics->samples && !is_piped)
		pm_notes_add(notes, PM_NOTE_SUMMARY, "next: perfmill convert %s %s", path,
			     statistics->has_branches ? "-o profile.afdo" : "-o profile.html");
}

static struct pm_error *record(struct invocation *invocation, struct pm_recorder *recorder,
			       uint64_t duration_ns)
{
	const char *path = pm_job_text(invocation->job, "output", "perf.data");
	struct pm_recording_statistics statistics;
	PM_TRY(pm_recorder_record(recorder, path, duration_ns, &statistics));
	if (!statistics.samples && !statistics.has_switches)
		return pm_error_new(PM_EEMPTY,
				    "there are no samples: the target was idle or brief; "
				    "record longer, or %s",
				    pm_recorder_how_to_sample_more(recorder));
	summarize(invocation, path, &statistics);
	if (statistics.end == PM_END_OF_ROOM)
		pm_notes_add(invocation->job->notes, PM_NOTE_WARNING,
			     "the recording stopped early, at --max-size");
	if ((statistics.end == PM_END_OF_DURATION || statistics.end == PM_END_OF_ROOM) &&
	    pm_recorder_command_pid(recorder))
		pm_notes_add(invocation->job->notes, PM_NOTE_SUMMARY,
			     "waiting for the command to end");
	return NULL;
}

static struct pm_error *list_events(const struct pm_recorder_options *options)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(pm_recorder_describe(options, &text));
	return pm_output_save("-", 0, &text);
}

static void print_notes(void *invocation)
{
	messages_print_notes(invocation);
}

static struct pm_error *run(struct invocation *invocation)
{
	PM_AUTO_CLOSE int signal_fd = -1;
	struct pm_recorder_options options = { .stop_fd = &signal_fd };
	uint64_t duration_ns = 0;
	PM_TRY(record_flags_read(invocation, &options, &duration_ns));
	struct pm_continuous_plan series = { .burst_ns = duration_ns,
					     .after_burst = print_notes,
					     .context = invocation };
	bool is_series = pm_continuous_is_wanted(invocation->job);
	if (is_series)
		PM_TRY(pm_continuous_prepare(invocation->job, &series, &options));
	if (pm_job_has(invocation->job, "dry-run"))
		return list_events(&options);
	PM_AUTO(pm_recorder) recorder = NULL;
	PM_TRY(pm_recorder_open(&options, &recorder));
	PM_TRY(catch_signals(&signal_fd));
	/* Suspending the recorder could leave a thread of another job held. */
	if (!pm_recorder_follows_command(&options) && options.branches)
		signal(SIGTSTP, SIG_IGN);
	messages_print_notes(invocation);
	struct pm_error *error =
		is_series ? pm_continuous_run(invocation->job, &series, &options, recorder) :
			    record(invocation, recorder, duration_ns);
	pm_recorder_detach(recorder);
	messages_print_notes(invocation);
	invocation->exit_status = await_command(recorder, signal_fd);
	return error;
}

const struct command command_record = {
	.name = "record",
	.summary = "Record a perf.data, with branch stacks even where the hardware has none",
	.usage = "[-o OUT] [--branches] [-g] (-- COMMAND... | -p PID | -a)",
	.examples = "  perfmill record -g -- ./server --port 8080\n"
		    "  perfmill record --branches -o train.data -- ./compiler big.c\n"
		    "  perfmill record -p 4242 --duration 30 --call-graph dwarf -z\n"
		    "  perfmill record -a --every 10m --duration 10s --output-dir digests\n",
	.operands = OPERANDS_COMMAND,
	.flags = { record_flags, pm_continuous_flags },
	.run = run,
};
