#include "job/commands/convert.h"

#include "base/text.h"
#include "job/compiler_profile.h"
#include "job/input_list.h"
#include "job/load_branches.h"
#include "job/load_digest.h"
#include "job/output.h"

static const char *list_formats(struct pm_buffer *list)
{
	for (const struct pm_output_format *const *format = pm_output_table; *format; format++)
		pm_buffer_printf(list, "%s%s", list->size ? ", " : "", (*format)->name);
	return pm_buffer_string(list);
}

static struct pm_error *read_format(const struct pm_flag_value *value)
{
	value->settings->format = pm_format_named(value->text);
	if (value->settings->format)
		return NULL;
	PM_SCOPED(pm_buffer) list = { 0 };
	return pm_error_new(PM_EUSAGE, "there is no format '%s'; --to takes %s", value->text,
			    list_formats(&list));
}

static struct pm_error *read_weighted_input(const struct pm_flag_value *value)
{
	struct pm_weighted_input input = { value->text };
	if (!pm_text_scan_u64(&input.path, 10, &input.weight) || !input.weight ||
	    !pm_text_skip(&input.path, ","))
		return pm_flag_refuse(value, "a whole number above 0, a comma and a file");
	return PM_SETTINGS_PUSH(value->settings, &value->settings->weighted_inputs, input);
}

const struct pm_flag pm_convert_flags[] = {
	PM_OUTPUT_FLAG,
	{ "to", 0, "FORMAT", "the format, where OUT's ending does not settle it",
	  PM_AS_CUSTOM(pm_settings, format, read_format) },
	{ "weighted-input", 0, "N,INPUT", "an input that counts N times; may repeat",
	  PM_AS_CUSTOM(pm_settings, weighted_inputs, read_weighted_input) },
	{ "input", 'i', "INPUT", "another way to name an input", PM_AS_INPUT },
	{ 0 },
};

void pm_convert_add_format_flags(struct pm_flag_tables *flags)
{
	for (const struct pm_output_format *const *format = pm_output_table; *format; format++)
		pm_flag_tables_add(flags, (*format)->flags);
}

void pm_convert_put_formats(struct pm_buffer *out)
{
	pm_buffer_text(out, "\nFormats:\n");
	for (const struct pm_output_format *const *entry = pm_output_table; *entry; entry++) {
		const struct pm_output_format *format = *entry;
		PM_SCOPED(pm_buffer) endings = { 0 };
		for (size_t i = 0; i < PM_COUNTOF(format->endings) && format->endings[i]; i++)
			pm_buffer_printf(&endings, "%s%s ", *format->endings[i] == '/' ? "DIR" : "",
					 format->endings[i]);
		pm_buffer_printf(out, "  %-14s%-31s%s\n", format->name, pm_buffer_string(&endings),
				 format->read_by);
	}
}

static void note_flags_of_others(const struct pm_settings *settings,
				 const struct pm_output_format *chosen, struct pm_notes *notes)
{
	PM_VECTOR_EACH(flag, &settings->given) {
		const struct pm_output_format *const *owner = pm_output_table;
		while (*owner && !pm_flag_is_in(*flag, (*owner)->flags))
			owner++;
		if (*owner && !pm_flag_is_in(*flag, chosen->flags))
			pm_notes_add(notes, PM_NOTE_WARNING, "--%s has no effect on %s output",
				     (*flag)->name, chosen->name);
	}
}

struct pm_error *pm_convert_settle_format(struct pm_settings *settings, struct pm_notes *notes)
{
	if (!settings->output)
		return pm_error_new(PM_EUSAGE, "name the output with -o, such as -o profile.pb.gz "
					       "(or -o - --to folded for standard output)");
	if (!settings->format)
		settings->format = pm_format_of_path(settings->output);
	const struct pm_output_format *format = settings->format;
	if (!format) {
		PM_SCOPED(pm_buffer) list = { 0 };
		return pm_error_new(
			PM_EUSAGE,
			"the name '%s' does not settle the format; add --to with one of %s",
			settings->output, list_formats(&list));
	}
	note_flags_of_others(settings, format, notes);
	settings->output_flags |= format->is_private ? PM_OUTPUT_PRIVATE : 0;
	if (format->write_branches && settings->binaries.count > 1)
		return pm_error_new(PM_EUSAGE, "%s output is about one binary; give one --binary",
				    format->name);
	return format->settle ? format->settle(settings) : NULL;
}

static struct pm_error *settle(struct pm_settings *settings, struct pm_notes *notes)
{
	PM_TRY(pm_settings_expand_inputs(settings));
	return pm_convert_settle_format(settings, notes);
}

struct ending {
	const struct pm_job *job;
	struct pm_output *output;
	struct pm_stack_profile **profile;
};

/** Replacing a file waits for the disk, and freeing a large profile takes about as long. */
static struct pm_error *commit_or_free(void *context, size_t task, unsigned worker PM_UNUSED)
{
	const struct ending *ending = context;
	if (task == 0)
		return pm_job_commit(ending->job, ending->output);
	pm_stack_profile_free(PM_MOVE(*ending->profile));
	return NULL;
}

static struct pm_error *write_stacks(const struct pm_job *job,
				     const struct pm_output_format *format)
{
	PM_AUTO(pm_output) output = NULL;
	PM_AUTO(pm_stack_profile) profile = NULL;
	PM_SCOPED(pm_branch_set) branches = { 0 };
	PM_TRY(pm_job_open_output(job, &output));
	if (format->write_stacks) {
		enum pm_time_detail detail =
			format->wants_times ? format->wants_times(job) : PM_NO_TIMES;
		PM_TRY(pm_job_load_timeline(job, detail, &profile));
		PM_TRY(format->write_stacks(job, profile, output));
	} else {
		PM_TRY(pm_stack_profile_new(&profile));
		PM_TRY(pm_job_load_counts(job, profile, &branches));
		PM_TRY(format->write_counts(job, profile, &branches, output));
	}
	return pm_parallel_for(job->pipeline.jobs, 2, commit_or_free,
			       &(struct ending){ job, output, &profile });
}

static struct pm_error *write_recording(const struct pm_job *job,
					const struct pm_output_format *format)
{
	const pm_weighted_inputs *inputs = &job->settings->inputs;
	if (inputs->count != 1 || inputs->items[0].weight > 1)
		return pm_error_new(PM_EUSAGE,
				    "%s output holds one timeline, so it is made from one input "
				    "without a weight; convert each input by itself, or add "
				    "recordings up in a pprof file or a digest",
				    format->name);
	PM_AUTO(pm_input) input = NULL;
	PM_AUTO(pm_output) output = NULL;
	PM_TRY(pm_job_open_recording(job, pm_job_input_path(job), &input));
	PM_TRY(pm_job_open_output(job, &output));
	PM_TRY(format->write_recording(job, input, output));
	return pm_job_commit(job, output);
}

/** Loads the inputs as the model that the format takes, and has the format write it. */
static struct pm_error *run(const struct pm_job *job)
{
	const struct pm_output_format *format = job->settings->format;
	PM_TRY(pm_job_check_output(job, format->is_binary));
	if (format->write_stacks || format->write_counts)
		return write_stacks(job, format);
	if (format->write_recording)
		return write_recording(job, format);
	if (!format->write_branches)
		return pm_job_write_compiler_profile(job, format->compiler_profile);
	PM_SCOPED(pm_pgo) pgo = { 0 };
	PM_TRY(pm_job_load_branches(job, NULL, &pgo, NULL));
	return format->write_branches(job, &pgo);
}

const struct pm_command pm_command_convert = {
	.name = "convert",
	.summary = "Convert recordings to a profile; several inputs are added up",
	.usage = "[INPUT...] -o OUT [--to FORMAT]",
	.examples = "  perfmill convert perf.data -o profile.pb.gz\n"
		    "  perfmill convert perf.data --comm server -o - --to folded\n"
		    "  perf record -g -o - ./app | perfmill convert - -o profile.pb.gz\n",
	.flags = { pm_convert_flags, pm_stack_flags, pm_search_flags, pm_filter_flags,
		   pm_pipeline_flags },
	.more_flags = pm_convert_add_format_flags,
	.more_help = pm_convert_put_formats,
	.settle = settle,
	.run = run,
};
