#include "job/commands/view.h"

#include "collect/lttng/viewer.h"
#include "job/commands/report.h"
#include "job/live/collect_flags.h"

PM_DEFINE_OPTIONS(pm_view_options, false);

static const struct pm_keyword orders[] = { { "caller", PM_CHOSEN_ON },
					    { "callee", PM_CHOSEN_OFF },
					    { 0 } };
static const struct pm_keyword viewers[] = { { "perf", false }, { "lttng", true }, { 0 } };

static const struct pm_flag flags[] = {
	{ "processfilter", 0, "NAME", "only threads of this name",
	  PM_AS_WORDS(pm_settings, pipeline.filter.comms, ',') },
	{ "graphtype", 0, "caller|callee", "which way call graphs run (default: callee)",
	  PM_AS_KEYWORD(pm_report_flags, report.graph.starts_at_callers, orders) },
	{ "perfopt", 0, "FLAGS", "more flags for `perfmill report`",
	  PM_AS_WORDS(pm_view_options, report_words, ' ') },
	{ "viewer", 0, "perf|lttng", "the samples (default), or the events through babeltrace",
	  PM_AS_KEYWORD(pm_view_options, shows_events, viewers) },
	{ 0 },
};

/** perfcollect runs `perf report -n -g graph,0.5,callee`. */
static struct pm_error *settle(struct pm_settings *settings, struct pm_notes *notes)
{
	if (PM_OPTIONS(settings, pm_view_options)->report_words.count)
		return pm_error_new(PM_EUSAGE, "'perfopt' holds words of a command line; run "
					       "`report` with those settings instead");
	if (!settings->operands.count)
		return pm_error_new(PM_EUSAGE, "name the trace.zip to view");
	if (settings->inputs.count)
		return pm_error_new(PM_EUSAGE, "takes one input, but '%s' is a second",
				    settings->inputs.items[0].path);
	PM_TRY(pm_settings_add_input(settings, settings->operands.items[0], 1));
	struct pm_report_flags *options = PM_OPTIONS_TO_SET(settings, pm_report_flags);
	PM_TRY_ALLOC(options);
	options->report.shows_samples = true;
	options->has_graph_percent = true;
	if (options->report.graph.starts_at_callers == PM_UNCHOSEN)
		options->report.graph.starts_at_callers = PM_CHOSEN_OFF;
	return pm_command_report.settle(settings, notes);
}

static struct pm_error *run(const struct pm_job *job)
{
	if (!PM_OPTIONS(job->settings, pm_view_options)->shows_events)
		return pm_command_report.run(job);
	/* Ctrl-C is to end babeltrace, and to leave us to remove what we unpacked. */
	PM_TRY(pm_job_prepare_process(job, PM_NEED_STOP_SIGNALS | PM_NEED_CHILD_STATUS));
	return pm_viewer_print_archive(pm_job_input_path(job));
}

const struct pm_command pm_command_view = {
	.name = "view",
	.summary = "Show the samples or the events of a trace.zip",
	.usage = "ZIP [FLAGS]",
	.examples = "  perfmill view app.trace.zip -graphtype caller | less\n"
		    "  perfmill view app.trace.zip -viewer lttng | grep GCStart\n",
	.operands = PM_OPERANDS_NAME,
	.has_perfcollect_syntax = true,
	.flags = { flags },
	.settle = settle,
	.run = run,
};

static struct pm_error *print_live(const struct pm_job *job)
{
	if (job->settings->is_dry_run)
		return pm_error_new(PM_EUSAGE, "livetrace has no dry run");
	PM_SCOPED(pm_collect_options) options = { 0 };
	PM_TRY(pm_collect_options_init(&options, job, "EventSource"));
	PM_TRY(pm_job_prepare_process(job, PM_NEED_STOP_SIGNALS | PM_NEED_CHILD_STATUS));
	pm_notes_add(job->notes, PM_NOTE_SUMMARY, "printing LTTng events; press Ctrl-C to stop");
	pm_job_show_notes(job);
	struct pm_error *error =
		pm_viewer_print_live(&options, *job->frontend->stop_fd, job->notes);
	pm_job_show_notes(job);
	return error;
}

const struct pm_command pm_command_livetrace = {
	.name = "livetrace",
	.operands = PM_OPERANDS_NONE,
	.has_perfcollect_syntax = true,
	.flags = { pm_collect_flags },
	.run = print_live,
};
