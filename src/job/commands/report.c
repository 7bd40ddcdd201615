#include "job/commands/report.h"

#include "base/text.h"
#include "inspect/report/compiler_functions.h"
#include "inspect/report/record_counts.h"
#include "job/command.h"
#include "job/load.h"
#include "job/output.h"
#include "job/perf_flags.h"
#include "job/table_flags.h"

#define USUAL_GRAPH_PERCENT 0.5
#define MAX_COLUMN_WIDTH 1024

PM_DEFINE_OPTIONS(pm_report_flags, .report.graph.least_percent = USUAL_GRAPH_PERCENT,
		  .report.time_quantum_ns = PM_NS_PER_SECOND / 10);

static bool parse_percent(const char *text, double *out)
{
	return pm_parse_percent(text, out) && *out <= 100;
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

static struct pm_error *read_graph_word(const struct pm_flag_value *value)
{
	struct pm_report_flags *options = value->options;
	double number;
	bool is_number = parse_percent(value->text, &number);
	if (is_number && options->has_graph_percent)
		return pm_error_new(PM_EUSAGE,
				    "-g takes one number, the least percentage; leave out "
				    "'%s', as there is no limit on the stacks printed",
				    value->text);
	options->has_graph_percent |= is_number;
	if (!apply_graph_word(&options->report.graph, value->text))
		return pm_error_new(PM_EUSAGE,
				    "-g takes graph, fractal, flat, folded or none; a percentage; "
				    "caller or callee; function or srcline; and percent, period or "
				    "count; not '%s'",
				    value->text);
	return NULL;
}

static struct pm_error *read_width(const struct pm_flag_value *value)
{
	struct pm_report_flags *options = value->options;
	uint64_t width;
	if (!pm_text_parse_u64(value->text, &width) || width > MAX_COLUMN_WIDTH)
		return pm_flag_refuse(value, "widths up to %d, with commas between",
				      MAX_COLUMN_WIDTH);
	return PM_SETTINGS_PUSH(value->settings, &options->report.widths, width);
}

static const struct pm_keyword percentages[] = { { "absolute", false },
						 { "relative", true },
						 { 0 } };

#define AS(kind, ...) PM_AS_##kind(pm_report_flags, __VA_ARGS__)

static const struct pm_flag flags[] = {
	{ "sort", 's', "KEY,...", "what makes a row (default: comm,dso,symbol); +KEY adds one",
	  AS(TEXT, report.sort) },
	{ "fields", 'F', "NAME,...", "the columns: overhead, sample, period and keys",
	  AS(TEXT, report.fields) },
	{ "hierarchy", 'H', NULL, "a tree, with a level for each key",
	  AS(SWITCH, report.is_hierarchy) },
	{ "group", 0, NULL, "one table for the events of a group",
	  AS(SWITCH, report.joins_groups) },
	{ "symbol-filter", 0, "TEXT", "only functions with this in their name",
	  AS(TEXT, report.symbol_part) },
	{ "hide-unresolved", 'U', NULL, "leave out the samples in code without a name",
	  AS(SWITCH, report.hides_unnamed) },
	{ "column-widths", 'w', "N,...", "cut the columns to these widths",
	  AS(CUSTOM, report.widths, read_width), .separator = ',' },
	{ "parent", 'p', "REGEX", "group by the innermost caller that matches",
	  AS(TEXT, report.parent) },
	{ "exclude-other", 'x', NULL, "leave out the samples that have no such caller",
	  AS(SWITCH, report.hides_orphans) },
	{ "time-quantum", 0, "TIME", "the step of --sort time (default: 100ms)",
	  AS(DURATION, report.time_quantum_ns) },
	{ "show-cpu-utilization", 0, NULL, "add the shares of the kernel and of user code",
	  AS(SWITCH, report.shows_modes) },
	PM_JSON_FLAG,
	{ "no-children", 0, NULL, "rank by a row's own samples, without its callees'",
	  AS(CONSTANT, report.children, PM_CHOSEN_OFF) },
	{ "call-graph", 'g', "[ SPEC]",
	  "none, or a shape, least percent and order: graph,0.5,caller",
	  AS(CUSTOM, report.graph, read_graph_word), .separator = ',' },
	{ "inverted", 'G', NULL, "start graphs at the callers", AS(SWITCH, is_inverted) },
	{ "percent-limit", 0, "PERCENT", "leave out smaller rows and branches of graphs",
	  AS(PERCENT, report.least_percent, 100) },
	{ "percentage", 0, "absolute|relative", "of all samples, or of those that pass the filters",
	  AS(KEYWORD, report.is_relative, percentages) },
	{ "show-nr-samples", 'n', NULL, "add a column of sample counts",
	  AS(SWITCH, report.shows_samples) },
	{ "show-total-period", 0, NULL, "add a column of summed periods",
	  AS(SWITCH, report.shows_periods) },
	{ "field-separator", 't', "TEXT", "put this between the columns, and do not align them",
	  AS(TEXT, report.separator) },
	{ "branch-stack", 'b', NULL, "count branches (the default when there are any)",
	  AS(CONSTANT, report.branch_mode, PM_CHOSEN_ON) },
	{ "no-branch-stack", 0, NULL, "count samples all the same",
	  AS(CONSTANT, report.branch_mode, PM_CHOSEN_OFF) },
	{ "mem-mode", 0, NULL, "rank memory accesses by their latency",
	  AS(SWITCH, report.is_memory_mode) },
	{ "stats", 0, NULL, "count the records of each type", AS(SWITCH, counts_records) },
	{ "no-skip-empty", 0, NULL, "with --stats, also the types and events that have none",
	  AS(SWITCH, shows_empty_counts) },
	{ "dump-raw-trace", 'D', NULL, "the same as `perfmill dump`", AS(SWITCH, dumps) },
	{ "stat", 0, NULL, NULL, AS(SWITCH, counts_records) },
	{ "skip-empty", 0, NULL, NULL, AS(CONSTANT, shows_empty_counts, false) },
	{ "children", 0, NULL, NULL, AS(CONSTANT, report.children, PM_CHOSEN_ON) },
	{ "stdio" },
	{ "showcpuutilization", 0, NULL, NULL, AS(SWITCH, report.shows_modes) },
	{ "no-group", 0, NULL, NULL, AS(CONSTANT, report.joins_groups, false) },
	{ 0 },
};

static const struct pm_flag code_filters[] = {
	{ "cpu", .option = PM_OPTION(pm_perf_options, selection.cpus) },
	{ "dsos", .option = PM_OPTION(pm_perf_options, selection.objects) },
	{ "symbols", .option = PM_OPTION(pm_perf_options, selection.symbols) },
	{ 0 },
};

static struct pm_error *settle(struct pm_settings *settings, struct pm_notes *notes PM_UNUSED)
{
	const struct pm_perf_options *perf = PM_OPTIONS(settings, pm_perf_options);
	struct pm_report_flags *own = PM_OPTIONS_TO_SET(settings, pm_report_flags);
	PM_TRY_ALLOC(own);
	struct pm_report_options *report = &own->report;
	if (PM_WAS_GIVEN(settings, pm_report_flags, report.least_percent) &&
	    !own->has_graph_percent)
		report->graph.least_percent = report->least_percent;
	if (own->is_inverted)
		report->graph.starts_at_callers = PM_CHOSEN_ON;
	pm_settings_settle_json(settings);
	report->is_json = settings->wants_json;
	report->joins_groups &= !report->is_json;
	if (report->is_hierarchy && (report->joins_groups || report->children == PM_CHOSEN_ON))
		return pm_error_new(PM_EUSAGE,
				    "--hierarchy goes with neither --group nor --children");
	if (report->is_json && (own->counts_records || own->dumps || perf->shows_only_header))
		return pm_error_new(PM_EUSAGE, "--json is for the table; `perfmill info --json` "
					       "has the header and the counts of records");
	report->time_quantum_ns = PM_MAX(report->time_quantum_ns, 1);
	report->shows_header = perf->shows_header || perf->shows_topology;
	report->shows_topology = perf->shows_topology;
	report->is_quiet = settings->is_quiet;
	report->selection = perf->selection;
	report->max_stack = perf->max_stack;
	settings->needs_cpu_labels = perf->selection.cpus.count ||
				     (report->sort && strstr(report->sort, "cpu")) ||
				     (report->fields && strstr(report->fields, "cpu"));
	return NULL;
}

static struct pm_error *count_records(const struct pm_job *job, bool shows_empty)
{
	static const char what[] = "--stats, which counts every record";
	pm_job_note_idle(job, pm_filter_flags, what);
	pm_job_note_idle(job, code_filters, what);
	struct pm_job unfiltered = *job;
	unfiltered.pipeline.filter = (struct pm_filter){ 0 };
	PM_AUTO(pm_input) input = NULL;
	PM_TRY(pm_job_open_recording(job, pm_job_input_path(job), &input));
	PM_SCOPED(pm_record_counts) counts = { .shows_empty = shows_empty };
	const struct pm_consumer consumer = pm_count_records(&counts);
	PM_TRY(pm_job_load_input(&unfiltered, input,
				 &(struct pm_load){ .consumers = &consumer, .consumer_count = 1 }));
	return pm_job_save(job, &counts.text);
}

static struct pm_error *list_functions(const struct pm_job *job, struct pm_input *input,
				       const struct pm_report_options *options)
{
	if (options->sort || options->is_memory_mode || options->branch_mode == PM_CHOSEN_ON ||
	    options->fields || options->is_json || options->is_hierarchy || options->symbol_part ||
	    options->separator || options->selection.cpus.count ||
	    options->selection.objects.count || pm_job_is_filtered(job))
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

/** The report applies the filters on threads itself, as what they drop counts in its total. */
static void take_thread_filters(struct pm_filter *from, struct pm_filter *to)
{
	*to = (struct pm_filter){ .comms = from->comms, .pids = from->pids, .tids = from->tids };
	from->comms.count = from->pids.count = from->tids.count = 0;
}

static struct pm_error *fill(const struct pm_job *whole, struct pm_input *input, bool is_recording,
			     struct pm_report *report)
{
	struct pm_job copy = *whole;
	const struct pm_job *job = &copy;
	take_thread_filters(&copy.pipeline.filter, &report->options.threads);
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

static struct pm_error *print_table(const struct pm_job *job, struct pm_input *input,
				    bool is_recording, struct pm_report *report)
{
	PM_AUTO(pm_output) output = NULL;
	PM_TRY(pm_job_open_output(job, &output));
	PM_TRY(fill(job, input, is_recording, report));
	PM_TRY(pm_job_check(job));
	bool has_rows;
	PM_TRY(pm_report_print(report, output, &has_rows));
	if (!has_rows && !pm_job_is_filtered(job) && report->mode == PM_REPORT_BRANCHES &&
	    !report->counts.count)
		return pm_error_new(PM_EEMPTY, "no sample holds a branch; --no-branch-stack counts "
					       "the samples themselves");
	const struct pm_report_options *options = &report->options;
	if (!has_rows && report->counts.count && (options->symbol_part || options->hides_unnamed))
		return pm_error_new(
			PM_EEMPTY,
			"no function passes --symbol-filter or -U; leave them out to see all");
	if (has_rows && !report->printed_rows)
		pm_notes_add(job->notes, PM_NOTE_WARNING,
			     "no row reaches --percent-limit; lower it");
	return has_rows ? pm_job_commit(job, output) : pm_job_no_samples(job);
}

static struct pm_error *run(const struct pm_job *job)
{
	const struct pm_report_flags *own = PM_OPTIONS(job->settings, pm_report_flags);
	if (PM_OPTIONS(job->settings, pm_perf_options)->shows_only_header)
		return pm_job_print_header(job);
	if (own->counts_records)
		return count_records(job, own->shows_empty_counts);
	if (own->dumps) {
		pm_job_note_idle(job, code_filters, "a dump");
		return pm_command_dump.run(job);
	}
	PM_SCOPED(pm_report) report;
	pm_report_init(&report);
	report.options = own->report;
	report.options.naming = pm_job_naming(job);
	PM_AUTO(pm_input) input = NULL;
	const struct pm_input_kind *kind;
	PM_TRY(pm_job_open_input(job, pm_job_input_path(job), &input, &kind));
	if (!(kind->contents & PM_CONTENT_STACKS) && (kind->contents & PM_CONTENT_COMPILER))
		return list_functions(job, input, &report.options);
	return print_table(job, input, kind->contents & PM_CONTENT_RECORDS, &report);
}

const struct pm_command pm_command_report = {
	.name = "report",
	.summary = "Show where the samples fall, as `perf report --stdio` does",
	.usage = "[INPUT] [--sort KEY,...]",
	.examples = "  perfmill report -i perf.data --percent-limit 1\n"
		    "  perfmill report --no-children -g none --sort dso,srcline -n\n"
		    "  perfmill report --stats\n"
		    "  perfmill report profile.pb.gz\n",
	.operands = PM_OPERANDS_ONE_INPUT,
	.flags = { flags, pm_perf_flags, pm_search_flags, pm_filter_flags, pm_pipeline_flags },
	.settle = settle,
	.run = run,
};
