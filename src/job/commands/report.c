#include "job/commands/report.h"

#include "base/text.h"
#include "inspect/report/record_counts.h"
#include "inspect/report/source_functions.h"
#include "job/dump.h"
#include "job/load.h"
#include "job/perf_flags.h"

#define USUAL_GRAPH_PERCENT 0.5

const struct pm_flag pm_report_flags[] = {
	{ "sort", 's', "KEY,...", "what makes a row (default: comm,dso,symbol); +KEY adds one" },
	{ "no-children", 0, NULL, "rank by a row's own samples, without its callees'" },
	{ "call-graph", 'g', "[ SPEC]",
	  "none, or a shape, least percent and order: graph,0.5,caller" },
	{ "inverted", 'G', NULL, "start graphs at the callers" },
	{ "percent-limit", 0, "PERCENT", "leave out smaller rows and branches of graphs" },
	{ "percentage", 0, "absolute|relative",
	  "of all samples, or of those that pass the filters" },
	{ "show-nr-samples", 'n', NULL, "add a column of sample counts" },
	{ "show-total-period", 0, NULL, "add a column of summed periods" },
	{ "field-separator", 't', "TEXT", "put this between the columns, and do not align them" },
	{ "branch-stack", 'b', NULL, "count branches (the default when there are any)" },
	{ "no-branch-stack", 0, NULL, "count samples all the same" },
	{ "mem-mode", 0, NULL, "rank memory accesses by their latency" },
	{ "stats", 0, NULL, "count the records of each type" },
	{ "no-skip-empty", 0, NULL, "with --stats, also the types and events that have none" },
	{ "dump-raw-trace", 'D', NULL, "the same as `perfmill dump`" },
	{ "stat", 0, NULL, NULL },
	{ "skip-empty", 0, NULL, NULL },
	{ "children", 0, NULL, NULL },
	{ "stdio", 0, NULL, NULL },
	{ "no-group", 0, NULL, NULL },
	{ 0 },
};

static const struct pm_flag code_filters[] = { { "cpu" }, { "dsos" }, { "symbols" }, { 0 } };

static bool parse_percent(const char *text, double *out)
{
	uint64_t billionths;
	if (!pm_text_scan_seconds(&text, &billionths) || *text ||
	    billionths > 100 * PM_NS_PER_SECOND)
		return false;
	*out = (double)billionths / (double)PM_NS_PER_SECOND;
	return true;
}

static bool find_word(const char *word, const char *const *words, size_t count, unsigned *out)
{
	for (*out = 0; *out < count; ++*out) {
		if (pm_text_equal(word, words[*out]))
			return true;
	}
	return false;
}

static bool apply_graph_word(struct pm_graph_options *graph, const char *word)
{
	static const char *const shapes[] = { "graph", "fractal", "flat", "folded", "none" };
	static const char *const values[] = { "percent", "period", "count" };
	static const char *const orders[] = { "callee", "caller" };
	static const char *const names[] = { "function", "srcline", "address" };
	unsigned index;
	if (find_word(word, shapes, PM_COUNTOF(shapes), &index))
		graph->shape = index;
	else if (find_word(word, values, PM_COUNTOF(values), &index))
		graph->value = index;
	else if (find_word(word, orders, PM_COUNTOF(orders), &index))
		graph->starts_at_callers = index ? PM_CHOSEN_ON : PM_CHOSEN_OFF;
	else if (find_word(word, names, PM_COUNTOF(names), &index))
		graph->shows_lines = index;
	else
		return !*word || parse_percent(word, &graph->least_percent);
	return true;
}

static struct pm_error *read_graph(struct pm_job *job, struct pm_graph_options *graph)
{
	struct pm_name_list words;
	PM_TRY(pm_job_list(job, "call-graph", ',', &words.names, &words.count));
	size_t numbers = 0;
	for (size_t i = 0; i < words.count; i++) {
		double number;
		if (parse_percent(words.names[i], &number) && ++numbers > 1)
			return pm_error_new(PM_EUSAGE,
					    "-g takes one number, the least percentage; leave out "
					    "'%s', as there is no limit on the stacks printed",
					    words.names[i]);
		if (!apply_graph_word(graph, words.names[i]))
			return pm_error_new(
				PM_EUSAGE,
				"-g takes graph, fractal, flat, folded or none; a percentage; "
				"caller or callee; function or srcline; and percent, period or "
				"count; not '%s'",
				words.names[i]);
	}
	if (pm_job_has(job, "inverted"))
		graph->starts_at_callers = PM_CHOSEN_ON;
	return NULL;
}

static enum pm_choice choice_of(const struct pm_job *job, const char *name)
{
	if (pm_job_is_on(job, name, false))
		return PM_CHOSEN_ON;
	return pm_job_is_on(job, name, true) ? PM_UNCHOSEN : PM_CHOSEN_OFF;
}

static struct pm_error *read_options(struct pm_job *job, struct pm_report_options *options)
{
	*options = (struct pm_report_options){
		.sort = pm_job_text(job, "sort", NULL),
		.is_memory_mode = pm_job_has(job, "mem-mode"),
		.branch_mode = choice_of(job, "branch-stack"),
		.children = choice_of(job, "children"),
		.graph.least_percent = USUAL_GRAPH_PERCENT,
		.shows_header = pm_job_has(job, "header") || pm_job_has(job, "show-info"),
		.shows_topology = pm_job_has(job, "show-info"),
		.shows_samples = pm_job_has(job, "show-nr-samples"),
		.shows_periods = pm_job_has(job, "show-total-period"),
		.is_quiet = pm_job_has(job, "quiet"),
		.separator = pm_job_text(job, "field-separator", NULL),
	};
	const char *limit = pm_job_text(job, "percent-limit", NULL);
	if (limit && !parse_percent(limit, &options->least_percent))
		return pm_error_new(
			PM_EUSAGE, "--percent-limit takes a number from 0 to 100, not '%s'", limit);
	if (limit)
		options->graph.least_percent = options->least_percent;
	const char *percentage = pm_job_text(job, "percentage", "absolute");
	options->is_relative = pm_text_equal(percentage, "relative");
	if (!options->is_relative && !pm_text_equal(percentage, "absolute"))
		return pm_error_new(PM_EUSAGE, "--percentage takes absolute or relative, not '%s'",
				    percentage);
	PM_TRY(read_graph(job, &options->graph));
	return pm_job_read_perf_flags(job, &options->selection, &options->naming,
				      &options->max_stack);
}

static struct pm_error *count_records(struct pm_job *job)
{
	static const char what[] = "--stats, which counts every record";
	pm_job_note_idle(job, pm_filter_flags, what);
	pm_job_note_idle(job, code_filters, what);
	pm_job_note_idle(job, (const struct pm_flag[]){ { "comms" }, { 0 } }, what);
	pm_filter_fini(&job->pipeline.filter);
	job->pipeline.filter = (struct pm_filter){ 0 };
	PM_AUTO(pm_input) input = NULL;
	PM_TRY(pm_job_open_recording(job, job->inputs.items[0].path, &input));
	PM_SCOPED(pm_record_counts) counts = { .shows_empty =
						       !pm_job_is_on(job, "skip-empty", true) };
	const struct pm_consumer consumer = pm_count_records(&counts);
	PM_TRY(pm_job_load_input(job, input,
				 &(struct pm_load){ .consumers = &consumer, .consumer_count = 1 }));
	return pm_job_save(job, &counts.text);
}

static struct pm_error *list_functions(struct pm_job *job, struct pm_input *input,
				       const struct pm_report_options *options)
{
	if (options->sort || options->is_memory_mode || options->branch_mode == PM_CHOSEN_ON ||
	    options->separator || options->selection.cpus.count ||
	    options->selection.objects.count || !pm_filter_is_empty(&job->pipeline.filter))
		return pm_error_new(PM_EUSAGE,
				    "a compiler profile is listed by function only; "
				    "of the options, --percent-limit and --symbols apply");
	PM_SCOPED(pm_compiler_profile) profile = { 0 };
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(pm_job_load_input(job, input,
				 &(struct pm_load){ .compiler = &profile, .weight = 1 }));
	PM_TRY(pm_compiler_profile_order(&profile, job->pipeline.jobs));
	PM_TRY(pm_compiler_functions_put(&profile, options, &text));
	return pm_job_save(job, &text);
}

/** Moves the filters on threads from the job to the report. */
static void take_thread_filters(struct pm_filter *from, struct pm_filter *to)
{
	*to = (struct pm_filter){ .comms = from->comms, .pids = from->pids, .tids = from->tids };
	*from = (struct pm_filter){ .events = from->events,
				    .has_time = from->has_time,
				    .start_ns = from->start_ns,
				    .end_ns = from->end_ns };
}

static struct pm_error *fill(struct pm_job *job, struct pm_input *input, bool is_recording,
			     struct pm_report *report)
{
	take_thread_filters(&job->pipeline.filter, &report->options.threads);
	if (is_recording) {
		const struct pm_consumer consumer = pm_report_consumer(report);
		return pm_job_load_input(
			job, input,
			&(struct pm_load){ .consumers = &consumer, .consumer_count = 1 });
	}
	PM_AUTO(pm_stack_profile) profile = NULL;
	PM_TRY(pm_stack_profile_new(&profile));
	PM_TRY(pm_job_load_input(job, input, &(struct pm_load){ .stacks = profile, .weight = 1 }));
	PM_TRY(pm_job_finish_stacks(job, profile));
	return pm_error_wrap(pm_report_add_profile(report, profile), "%s", input->name);
}

static struct pm_error *print_table(struct pm_job *job, struct pm_input *input, bool is_recording,
				    struct pm_report *report)
{
	bool is_filtered = !pm_filter_is_empty(&job->pipeline.filter);
	PM_AUTO(pm_output) output = NULL;
	PM_TRY(pm_job_open_output(job, &output));
	PM_TRY(fill(job, input, is_recording, report));
	PM_TRY(pm_job_check(job));
	bool has_rows;
	PM_TRY(pm_report_print(report, output, &has_rows));
	if (!has_rows && !is_filtered && report->mode == PM_REPORT_BRANCHES &&
	    !report->counts.count)
		return pm_error_new(PM_EEMPTY, "no sample holds a branch; --no-branch-stack counts "
					       "the samples themselves");
	if (has_rows && !report->printed_rows)
		pm_notes_add(job->notes, PM_NOTE_WARNING,
			     "no row reaches --percent-limit; lower it");
	return has_rows ? pm_job_commit(job, output) : pm_job_no_samples(job, is_filtered);
}

struct pm_error *pm_job_report(struct pm_job *job)
{
	PM_SCOPED(pm_report) report;
	pm_report_init(&report);
	PM_TRY(read_options(job, &report.options));
	if (pm_job_has(job, "header-only"))
		return pm_job_print_header(job);
	if (pm_job_has(job, "stats") || pm_job_has(job, "stat"))
		return count_records(job);
	if (pm_job_has(job, "dump-raw-trace")) {
		pm_job_note_idle(job, code_filters, "a dump");
		return pm_job_dump(job);
	}
	PM_AUTO(pm_input) input = NULL;
	const struct pm_input_kind *kind;
	PM_TRY(pm_job_open_input(job, job->inputs.items[0].path, &input, &kind));
	if (!(kind->contents & PM_CONTENT_STACKS) && (kind->contents & PM_CONTENT_COMPILER))
		return list_functions(job, input, &report.options);
	return print_table(job, input, kind->contents & PM_CONTENT_RECORDS, &report);
}
