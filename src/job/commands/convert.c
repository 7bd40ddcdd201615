#include "job/commands/convert.h"

#include "base/text.h"
#include "job/input_list.h"
#include "job/write_format.h"

PM_DEFINE_OPTIONS(pm_convert_options, NULL);

static const char *list_formats(struct pm_buffer *list)
{
	for (const struct pm_output_format *const *format = pm_output_table; *format; format++)
		pm_buffer_printf(list, "%s%s", list->size ? ", " : "", (*format)->name);
	return pm_buffer_string(list);
}

static struct pm_error *read_format(const struct pm_flag_value *value)
{
	const struct pm_output_format *format = pm_format_named(value->text);
	if (format)
		return pm_convert_set_format(value->settings, format);
	PM_SCOPED(pm_buffer) list = { 0 };
	return pm_error_new(PM_EUSAGE, "there is no format '%s'; --to takes %s", value->text,
			    list_formats(&list));
}

static struct pm_error *read_weighted_input(const struct pm_flag_value *value)
{
	struct pm_weighted_input input = { value->text };
	if (!pm_text_scan_u64(&input.path, 10, &input.weight) || !input.weight ||
	    *input.path++ != ',')
		return pm_flag_refuse(value, "a whole number above 0, a comma and a file");
	return PM_SETTINGS_PUSH(value->settings, &value->settings->weighted_inputs, input);
}

const struct pm_flag pm_convert_flags[] = {
	PM_OUTPUT_FLAG,
	{ "to", 0, "FORMAT", "the format, where OUT's ending does not settle it",
	  PM_AS_CUSTOM(pm_convert_options, format, read_format) },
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

struct pm_error *pm_convert_set_format(struct pm_settings *settings,
				       const struct pm_output_format *format)
{
	struct pm_convert_options *options = PM_OPTIONS_TO_SET(settings, pm_convert_options);
	PM_TRY_ALLOC(options);
	options->format = format;
	return NULL;
}

const struct pm_output_format *pm_convert_named_format(const struct pm_settings *settings)
{
	const struct pm_output_format *format = PM_OPTIONS(settings, pm_convert_options)->format;
	return format ? format : pm_format_of_path(settings->output);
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
	const struct pm_output_format *format = pm_convert_named_format(settings);
	if (!format) {
		PM_SCOPED(pm_buffer) list = { 0 };
		return pm_error_new(
			PM_EUSAGE,
			"the name '%s' does not settle the format; add --to with one of %s",
			settings->output, list_formats(&list));
	}
	note_flags_of_others(settings, format, notes);
	PM_TRY(pm_convert_set_format(settings, format));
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

static struct pm_error *run(const struct pm_job *job)
{
	return pm_job_write_format(job, PM_OPTIONS(job->settings, pm_convert_options)->format);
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
