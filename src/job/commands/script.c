#include "job/commands/script.h"

#include "inspect/script/script.h"
#include "job/load.h"
#include "job/perf_flags.h"

const struct pm_flag pm_script_flags[] = {
	{ "fields", 'F', "LIST",
	  "fields, or +field and -field, after an optional TYPE:; may repeat" },
	{ "hide-call-graph", 'G', NULL, "print the sample's address in place of its stack" },
	{ "ns", 0, NULL, "times with nine decimals" },
	{ "reltime", 0, NULL, "times from the first sample" },
	{ "deltatime", 0, NULL, "times from the previous sample" },
	{ "json", 0, NULL, "one JSON object a line" },
	{ "show-task-events", 0, NULL, "also print COMM, FORK and EXIT records" },
	{ "show-mmap-events", 0, NULL, "MMAP and MMAP2 records" },
	{ "show-switch-events", 0, NULL, "SWITCH records" },
	{ "show-lost-events", 0, NULL, "LOST records" },
	{ "show-namespace-events", 0, NULL, "NAMESPACES records" },
	{ "show-cgroup-events", 0, NULL, "CGROUP records" },
	{ "show-bpf-events", 0, NULL, "KSYMBOL and BPF_EVENT records" },
	{ "show-text-poke-events", 0, NULL, "KSYMBOL and TEXT_POKE records" },
	{ "show-round-events", 0, NULL, "FINISHED_ROUND records, with everything in file order" },
	{ 0 },
};

static const struct {
	const char *flag;
	uint8_t types[3];
} shown_records[] = {
	{ "show-task-events", { PM_RECORD_COMM, PM_RECORD_FORK, PM_RECORD_EXIT } },
	{ "show-mmap-events", { PM_RECORD_MMAP, PM_RECORD_MMAP2 } },
	{ "show-switch-events", { PM_RECORD_SWITCH, PM_RECORD_SWITCH_CPU_WIDE } },
	{ "show-lost-events", { PM_RECORD_LOST } },
	{ "show-namespace-events", { PM_RECORD_NAMESPACES } },
	{ "show-cgroup-events", { PM_RECORD_CGROUP } },
	{ "show-bpf-events", { PM_RECORD_KSYMBOL, PM_RECORD_BPF_EVENT } },
	{ "show-text-poke-events", { PM_RECORD_KSYMBOL, PM_RECORD_TEXT_POKE } },
	{ "show-round-events", { PM_RECORD_FINISHED_ROUND } },
};

static void choose_records(const struct pm_job *job, struct pm_script *script)
{
	for (size_t i = 0; i < PM_COUNTOF(shown_records); i++) {
		const uint8_t *types = shown_records[i].types;
		for (size_t j = 0; j < sizeof(shown_records[i].types) && types[j]; j++)
			script->shown_records[types[j]] |= pm_job_has(job, shown_records[i].flag);
	}
}

static struct pm_error *read_settings(struct pm_job *job, struct pm_script *script)
{
	PM_TRY(pm_job_read_perf_flags(job, &script->selection, &script->naming,
				      &script->max_stack));
	struct pm_name_list lists;
	PM_TRY(pm_job_list(job, "fields", 0, &lists.names, &lists.count));
	for (size_t i = 0; i < lists.count; i++)
		PM_TRY(pm_field_choice_apply(&script->fields, lists.names[i]));
	choose_records(job, script);
	script->hides_chains = pm_job_has(job, "hide-call-graph");
	script->shows_nanoseconds = pm_job_has(job, "ns");
	script->shows_topology = pm_job_has(job, "show-info");
	script->shows_header = pm_job_has(job, "header") || script->shows_topology;
	script->is_json = pm_job_has(job, "json");
	if (pm_job_has(job, "reltime") && pm_job_has(job, "deltatime"))
		return pm_error_new(PM_EUSAGE,
				    "--reltime and --deltatime exclude each other; give one");
	if (pm_job_has(job, "reltime") || pm_job_has(job, "deltatime"))
		script->time_style =
			pm_job_has(job, "reltime") ? PM_TIME_SINCE_FIRST : PM_TIME_SINCE_PREVIOUS;
	if (script->is_json && script->time_style != PM_TIME_ABSOLUTE)
		return pm_error_new(
			PM_EUSAGE, "--json has absolute times only; drop --reltime or --deltatime");
	if (script->is_json && (script->shows_header || pm_job_has(job, "header-only")))
		return pm_error_new(PM_EUSAGE,
				    "--json has no header; `perfmill info --json` prints it");
	return NULL;
}

struct pm_error *pm_job_script(struct pm_job *job)
{
	struct pm_pipeline_options options;
	PM_SCOPED(pm_script) script = { .pipeline = &options };
	PM_TRY(read_settings(job, &script));
	if (pm_job_has(job, "header-only"))
		return pm_job_print_header(job);
	PM_AUTO(pm_input) input = NULL;
	PM_AUTO(pm_output) output = NULL;
	PM_TRY(pm_job_open_recording(job, job->inputs.items[0].path, &input));
	PM_TRY(pm_job_open_output(job, &output));
	options = job->pipeline;
	options.text_output = output;
	options.reader.file_order = script.shown_records[PM_RECORD_FINISHED_ROUND];
	const struct pm_consumer consumer = pm_script_consumer(&script);
	PM_TRY(pm_error_wrap(pm_pipeline_run(input, &options, &consumer, 1), "%s", input->name));
	if (!script.printed) {
		PM_AUTO(pm_error) lack =
			pm_job_no_samples(job, !pm_filter_is_empty(&options.filter));
		if (!script.shows_header)
			return PM_MOVE(lack);
		pm_notes_add(job->notes, PM_NOTE_WARNING, "there is only the header: %s",
			     pm_error_message(lack));
	}
	return pm_job_commit(job, output);
}
