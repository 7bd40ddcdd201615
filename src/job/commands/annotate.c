/* Shows the source lines and instructions of hot functions. See docs/annotate.md. */
#include "base/text.h"
#include "format/digest/digest.h"
#include "inspect/annotate/listing.h"
#include "inspect/selection.h"
#include "job/command.h"
#include "job/load.h"
#include "job/load_digest.h"
#include "job/output.h"
#include "job/source_flags.h"
#include "job/table_flags.h"
#include "job/weights.h"
#include "pipeline/count_branches.h"
#include "profile/halves.h"

#include <inttypes.h>

#define SUGGESTED_FUNCTIONS 5

struct annotate_options {
	pm_string_list symbols;
	pm_string_list objects;
	double least_percent;
	bool is_intel;
	bool hides_source;
};

static PM_DEFINE_OPTIONS(annotate_options, .least_percent = 1);

struct annotation {
	const struct pm_job *job;
	const struct annotate_options *options;
	struct pm_stack_profile *stacks;
	struct pm_branch_profile branch_profile;
	struct pm_branch_counts branches;
	struct pm_sampled_functions functions;
	struct pm_annotator annotator;
	PM_VECTOR(bool) is_chosen; /* by function */
};

static void annotation_fini(struct annotation *annotation)
{
	pm_source_texts_free(annotation->annotator.texts);
	pm_disassembler_free(annotation->annotator.disassembler);
	pm_sampled_functions_fini(&annotation->functions);
	pm_branch_counts_fini(&annotation->branches);
	pm_branch_profile_fini(&annotation->branch_profile);
	pm_stack_profile_free(annotation->stacks);
	PM_VECTOR_FINI(&annotation->is_chosen);
}

static struct pm_error *load_digest(struct annotation *annotation, struct pm_input *input,
				    struct pm_load *load)
{
	PM_SCOPED(pm_branch_set) set = { 0 };
	PM_TRY(pm_error_wrap(pm_job_load_digest(annotation->job, input, load, &set), "%s",
			     input->name));
	PM_VECTOR_EACH(part, &set.parts) {
		if (pm_branch_profile_has_stacks(part))
			PM_TRY(pm_branch_profile_merge(&annotation->branch_profile, part, 1));
	}
	return NULL;
}

static struct pm_error *load(struct annotation *annotation)
{
	struct pm_job job = *annotation->job;
	/* Only the innermost frame counts here. */
	if (job.pipeline.stack_data == PM_STACK_DATA_UNWIND)
		job.pipeline.stack_data = PM_STACK_DATA_IGNORE;
	job.pipeline.has_raw_chains = true;
	PM_AUTO(pm_input) input = NULL;
	const struct pm_input_kind *kind;
	PM_TRY(pm_job_open_input(&job, pm_job_input_path(&job), &input, &kind));
	PM_TRY(pm_stack_profile_new(&annotation->stacks));
	PM_SCOPED(pm_branch_counting) counting = { .profile = &annotation->branch_profile,
						   .skips_plain_recordings = true };
	const struct pm_consumer consumer = pm_count_branches(&counting);
	struct pm_load load = { .stacks = annotation->stacks,
				.consumers = &consumer,
				.consumer_count = 1,
				.weight = 1 };
	PM_TRY(pm_digest_recognizes(input) ? load_digest(annotation, input, &load) :
					     pm_job_load_input(&job, input, &load));
	/* On an empty profile this names nothing, and only words the error. */
	if (!annotation->stacks->counts.count)
		return pm_job_finish_stacks(&job, annotation->stacks);
	PM_TRY(pm_job_check_periods(&job, annotation->stacks));
	PM_TRY(pm_stack_profile_join_halves(annotation->stacks, job.notes));
	PM_TRY(pm_branch_profile_sort(&annotation->branch_profile, job.pipeline.jobs));
	return pm_branch_counts_init(&annotation->branches, &annotation->branch_profile,
				     job.pipeline.binaries);
}

static bool has_places(const struct annotation *annotation)
{
	const struct pm_stack_profile *profile = annotation->stacks;
	PM_VECTOR_EACH(hit, &annotation->functions.hits) {
		size_t depth;
		const struct pm_line *lines =
			pm_stack_profile_lines_of(profile, hit->location, &depth);
		if (hit->address || (depth && lines->line))
			return true;
	}
	return false;
}

static bool is_in_chosen_object(const struct annotation *annotation, size_t index)
{
	const struct pm_selection selection = { .objects = annotation->options->objects };
	return pm_selection_takes_code(&selection, annotation->functions.list.items[index].object,
				       NULL);
}

static struct pm_error *no_samples_in(const struct annotation *annotation, const char *what)
{
	PM_SCOPED(pm_buffer) names = { 0 };
	for (size_t i = 0; i < PM_MIN(annotation->functions.list.count, SUGGESTED_FUNCTIONS); i++) {
		const struct pm_sampled_function *function = &annotation->functions.list.items[i];
		pm_buffer_printf(&names, "%s%.100s (%s)", i ? ", " : "", function->name,
				 pm_text_base_name(function->object));
	}
	return pm_error_new(PM_EEMPTY, "no sample fell in %s; the hottest functions are %s", what,
			    pm_buffer_string(&names));
}

/** Finding inlined copies reads the debug info of all sampled code, so that comes second. */
static struct pm_error *choose_by_name(struct annotation *annotation, const char *name)
{
	bool is_found = false;
	for (int or_inlined = 0; or_inlined < 2 && !is_found; or_inlined++) {
		for (size_t i = 0; i < annotation->is_chosen.count; i++) {
			bool is_called = false;
			if (is_in_chosen_object(annotation, i))
				PM_TRY(pm_sampled_function_is_called(
					&annotation->functions,
					&annotation->functions.list.items[i], name, or_inlined,
					&is_called));
			annotation->is_chosen.items[i] |= is_called;
			is_found |= is_called;
		}
		if (is_found && or_inlined)
			pm_notes_add(annotation->job->notes, PM_NOTE_SUMMARY,
				     "%s is inlined, so these are the functions that hold its code",
				     name);
	}
	if (is_found)
		return NULL;
	const char *where =
		annotation->options->objects.count ? " within the binaries of --dsos" : "";
	const char *what = pm_arena_printf(annotation->job->arena, "%s%s", name, where);
	PM_TRY_ALLOC(what);
	return no_samples_in(annotation, what);
}

static struct pm_error *choose_hottest(struct annotation *annotation)
{
	const struct pm_sampled_functions *functions = &annotation->functions;
	size_t chosen = 0;
	size_t left_out = 0;
	for (size_t i = 0; i < functions->list.count; i++) {
		if (!is_in_chosen_object(annotation, i))
			continue;
		bool is_hot = !chosen ||
			      pm_count_percent(functions->list.items[i].count, functions->total) >=
				      annotation->options->least_percent;
		annotation->is_chosen.items[i] = is_hot;
		chosen += is_hot;
		left_out += !is_hot;
	}
	pm_notes_count(
		annotation->job->notes, PM_NOTE_SUMMARY, left_out,
		"left out {count} function{s} under %g%%; --symbol or --percent-limit shows others",
		annotation->options->least_percent);
	return chosen ? NULL : no_samples_in(annotation, "the binaries of --dsos");
}

static struct pm_error *choose(struct annotation *annotation)
{
	const struct pm_job *job = annotation->job;
	annotation->functions =
		(struct pm_sampled_functions){ annotation->stacks,
					       pm_job_single_event(job, annotation->stacks),
					       { job->pipeline.binaries, PM_NAMING_PROFILE } };
	PM_TRY(pm_sampled_functions_find(&annotation->functions));
	if (!annotation->functions.total.samples)
		return pm_error_new(PM_EEMPTY,
				    "all samples are waits, in which no code ran; a flame graph "
				    "made with --source shows the lines that waited");
	if (!has_places(annotation))
		return pm_error_new(PM_EUNSUPPORTED,
				    "%s has neither addresses nor lines; give the recording that "
				    "it was made from",
				    pm_job_input_path(job));
	PM_TRY(PM_VECTOR_RESIZE(&annotation->is_chosen, annotation->functions.list.count));
	PM_VECTOR_EACH(name, &annotation->options->symbols)
		PM_TRY(choose_by_name(annotation, *name));
	return annotation->options->symbols.count ? NULL : choose_hottest(annotation);
}

static void put_heading(const struct annotation *annotation, struct pm_json *json)
{
	const struct pm_sampled_functions *functions = &annotation->functions;
	const char *event = pm_stack_profile_text(
		functions->profile, functions->profile->events.items[functions->event].name);
	if (annotation->job->settings->wants_json) {
		pm_json_open(json, NULL, '{');
		pm_json_string(json, "event", event);
		pm_json_number(json, "samples", functions->total.samples);
		pm_json_number(json, "period", functions->total.period_sum);
		pm_json_open(json, "functions", '[');
		return;
	}
	pm_buffer_printf(json->out, "# %" PRIu64 " sample%s of ", functions->total.samples,
			 pm_text_plural(functions->total.samples));
	pm_text_put_printable(json->out, event);
	pm_buffer_text(json->out, ". Within a function, shares are of that function.\n");
}

static struct pm_error *print(struct annotation *annotation, struct pm_output *output)
{
	bool wants_json = annotation->job->settings->wants_json;
	PM_SCOPED(pm_buffer) text = { 0 };
	struct pm_json json = { &text };
	put_heading(annotation, &json);
	for (size_t i = 0; i < annotation->is_chosen.count; i++) {
		if (!annotation->is_chosen.items[i])
			continue;
		PM_SCOPED(pm_listing) listing = { 0 };
		PM_TRY(pm_listing_init(&listing, &annotation->annotator,
				       &annotation->functions.list.items[i]));
		if (wants_json)
			pm_listing_put_json(&listing, annotation->functions.total, &json);
		else
			pm_listing_put_text(&listing, annotation->functions.total, &text);
		PM_TRY(pm_output_drain(output, &text));
	}
	if (wants_json) {
		pm_json_close(&json, ']');
		pm_json_close(&json, '}');
	}
	return pm_output_flush(output, &text);
}

static struct pm_error *run(const struct pm_job *job)
{
	PM_SCOPED(annotation) annotation = { job, PM_OPTIONS(job->settings, annotate_options) };
	struct pm_annotator *annotator = &annotation.annotator;
	*annotator = (struct pm_annotator){ &annotation.functions, &annotation.branches,
					    .notes = job->notes,
					    .hides_inlines = job->settings->hides_inlines };
	PM_AUTO(pm_output) output = NULL;
	PM_TRY(pm_job_open_output(job, &output));
	PM_TRY(pm_disassembler_new(annotation.options->is_intel, &annotator->disassembler));
	PM_TRY(load(&annotation));
	if (!annotation.options->hides_source)
		PM_TRY(pm_job_source_texts(job, pm_stack_profile_end_wall_ns(annotation.stacks),
					   &annotator->texts));
	PM_TRY(choose(&annotation));
	PM_TRY(pm_job_check(job));
	PM_TRY(print(&annotation, output));
	return pm_job_commit(job, output);
}

static struct pm_error *settle(struct pm_settings *settings, struct pm_notes *notes PM_UNUSED)
{
	pm_settings_settle_json(settings);
	return NULL;
}

static const struct pm_keyword syntaxes[] = { { "att", false }, { "intel", true }, { 0 } };

#define AS(kind, ...) PM_AS_##kind(annotate_options, __VA_ARGS__)

static const struct pm_flag flags[] = {
	PM_INPUT_FLAG,
	PM_TEXT_OUTPUT_FLAG,
	{ "symbol", 's', "NAME", "the function to show; may repeat", AS(WORDS, symbols, 0) },
	{ "dsos", 'd', "NAME,...", "only functions in these binaries", AS(WORDS, objects, ',') },
	{ "percent-limit", 0, "PERCENT",
	  "without --symbol, leave out smaller functions (default: 1)",
	  AS(PERCENT, least_percent, 100) },
	{ "disassembler-style", 'M', "att|intel", "the syntax of x86 code (default: att)",
	  AS(KEYWORD, is_intel, syntaxes) },
	{ "no-source", 0, NULL, "line numbers only: read no source file",
	  AS(SWITCH, hides_source) },
	PM_JSON_FLAG,
	{ "vmlinux", 'k', "ELF", "the recorded kernel's image",
	  PM_AS_TEXT(pm_settings, search.vmlinux) },
	/* perf's flags for what is done by default. */
	{ "source", 0, NULL, NULL, AS(CONSTANT, hides_source, false) },
	{ "stdio" },
	{ "stdio2" },
	{ "print-line", 'l' },
	{ "show-nr-samples", 'n' },
	{ "force", 'f' },
	{ 0 },
};

const struct pm_command pm_command_annotate = {
	.name = "annotate",
	.summary = "Show the source lines and instructions of hot functions, with their shares",
	.usage = "[INPUT] [--symbol NAME]",
	.examples = "  perfmill annotate perf.data --symbol parse\n"
		    "  perfmill annotate profile.zip --source-dir ~/src/app\n",
	.operands = PM_OPERANDS_ONE_INPUT,
	.flags = { flags, pm_source_flags, pm_search_flags, pm_filter_flags, pm_pipeline_flags },
	.settle = settle,
	.run = run,
};
