#include "inspect/script/script.h"

#include "job/command.h"
#include "job/load.h"
#include "job/output.h"
#include "job/perf_flags.h"

struct script_options {
	struct pm_script script;
	bool has_times_since_first;
	bool has_times_since_previous;
};

static PM_DEFINE_OPTIONS(script_options, .has_times_since_first = false);

static struct pm_error *read_fields(const struct pm_flag_value *value)
{
	return pm_field_choice_apply(value->field, value->text);
}

/** The row's constant holds up to three record types, one in each byte. */
static struct pm_error *read_records(const struct pm_flag_value *value)
{
	bool *is_shown = value->field;
	for (uint64_t types = value->flag->lowest; types; types >>= 8)
		is_shown[types & UINT8_MAX] = true;
	return NULL;
}

#define AS_SWITCH(member) PM_AS_SWITCH(script_options, member)
#define AS_RECORDS(types) \
	PM_AS_CUSTOM(script_options, script.shown_records, read_records), .lowest = (types)

static const struct pm_flag flags[] = {
	{ "fields", 'F', "LIST",
	  "fields, or +field and -field, after an optional TYPE:; may repeat",
	  PM_AS_CUSTOM(script_options, script.fields, read_fields) },
	{ "hide-call-graph", 'G', NULL, "print the sample's address in place of its stack",
	  AS_SWITCH(script.hides_chains) },
	{ "ns", 0, NULL, "times with nine decimals", AS_SWITCH(script.shows_nanoseconds) },
	{ "reltime", 0, NULL, "times from the first sample", AS_SWITCH(has_times_since_first) },
	{ "deltatime", 0, NULL, "times from the previous sample",
	  AS_SWITCH(has_times_since_previous) },
	{ "json", 0, NULL, "one JSON object a line", AS_SWITCH(script.is_json) },
	{ "show-task-events", 0, NULL, "also print COMM, FORK and EXIT records",
	  AS_RECORDS(PM_RECORD_COMM | PM_RECORD_FORK << 8 | PM_RECORD_EXIT << 16) },
	{ "show-mmap-events", 0, NULL, "MMAP and MMAP2 records",
	  AS_RECORDS(PM_RECORD_MMAP | PM_RECORD_MMAP2 << 8) },
	{ "show-switch-events", 0, NULL, "SWITCH records",
	  AS_RECORDS(PM_RECORD_SWITCH | PM_RECORD_SWITCH_CPU_WIDE << 8) },
	{ "show-lost-events", 0, NULL, "LOST records", AS_RECORDS(PM_RECORD_LOST) },
	{ "show-namespace-events", 0, NULL, "NAMESPACES records",
	  AS_RECORDS(PM_RECORD_NAMESPACES) },
	{ "show-cgroup-events", 0, NULL, "CGROUP records", AS_RECORDS(PM_RECORD_CGROUP) },
	{ "show-bpf-events", 0, NULL, "KSYMBOL and BPF_EVENT records",
	  AS_RECORDS(PM_RECORD_KSYMBOL | PM_RECORD_BPF_EVENT << 8) },
	{ "show-text-poke-events", 0, NULL, "KSYMBOL and TEXT_POKE records",
	  AS_RECORDS(PM_RECORD_KSYMBOL | PM_RECORD_TEXT_POKE << 8) },
	{ "show-round-events", 0, NULL, "FINISHED_ROUND records, with everything in file order",
	  AS_RECORDS(PM_RECORD_FINISHED_ROUND) },
	{ 0 },
};

static struct pm_error *complete(const struct pm_job *job, struct pm_script *script)
{
	const struct script_options *own = PM_OPTIONS(job->settings, script_options);
	const struct pm_perf_options *perf = PM_OPTIONS(job->settings, pm_perf_options);
	script->selection = perf->selection;
	script->naming = pm_job_naming(job);
	script->max_stack = perf->max_stack;
	script->shows_topology = perf->shows_topology;
	script->shows_header = perf->shows_header || perf->shows_topology;
	if (own->has_times_since_first && own->has_times_since_previous)
		return pm_error_new(PM_EUSAGE,
				    "--reltime and --deltatime exclude each other; give one");
	if (own->has_times_since_first || own->has_times_since_previous)
		script->time_style =
			own->has_times_since_first ? PM_TIME_SINCE_FIRST : PM_TIME_SINCE_PREVIOUS;
	if (script->is_json && script->time_style != PM_TIME_ABSOLUTE)
		return pm_error_new(
			PM_EUSAGE, "--json has absolute times only; drop --reltime or --deltatime");
	if (script->is_json && (script->shows_header || perf->shows_only_header))
		return pm_error_new(PM_EUSAGE,
				    "--json has no header; `perfmill info --json` prints it");
	return NULL;
}

static struct pm_error *run(const struct pm_job *job)
{
	struct pm_pipeline_options options;
	struct pm_script script = PM_OPTIONS(job->settings, script_options)->script;
	script.pipeline = &options;
	PM_TRY(complete(job, &script));
	if (PM_OPTIONS(job->settings, pm_perf_options)->shows_only_header)
		return pm_job_print_header(job);
	PM_AUTO(pm_input) input = NULL;
	PM_AUTO(pm_output) output = NULL;
	PM_TRY(pm_job_open_recording(job, pm_job_input_path(job), &input));
	PM_TRY(pm_job_open_output(job, &output));
	options = job->pipeline;
	options.text_output = output;
	options.reader.file_order = script.shown_records[PM_RECORD_FINISHED_ROUND];
	const struct pm_consumer consumer = pm_script_consumer(&script);
	PM_TRY(pm_error_wrap(pm_pipeline_run(input, &options, &consumer, 1), "%s", input->name));
	if (!script.printed && options.itrace.kinds != PM_ITRACE_ERRORS) {
		PM_AUTO(pm_error) lack = pm_job_no_samples(job);
		if (!script.shows_header)
			return PM_MOVE(lack);
		pm_notes_add(job->notes, PM_NOTE_WARNING, "there is only the header: %s",
			     pm_error_message(lack));
	}
	return pm_job_commit(job, output);
}

const struct pm_command pm_command_script = {
	.name = "script",
	.summary = "Print each sample of a recording, as `perf script` does",
	.usage = "[INPUT] [-F FIELDS]",
	.examples = "  perfmill script -i perf.data\n"
		    "  perfmill script -F +pid,+srcline --show-task-events\n"
		    "  perfmill script -F ip,brstack\n"
		    "  perfmill script --json --comm server\n",
	.operands = PM_OPERANDS_ONE_INPUT,
	.flags = { flags, pm_perf_flags, pm_search_flags, pm_filter_flags, pm_pipeline_flags },
	.run = run,
};
