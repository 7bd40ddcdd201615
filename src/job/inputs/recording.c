#include "base/text.h"
#include "inspect/dump/dump.h"
#include "inspect/info/survey.h"
#include "job/load.h"
#include "job/output.h"
#include "pipeline/count_stacks.h"

static enum pm_certainty recognize(const struct pm_input *input)
{
	return pm_reader_recognizes(input) ? PM_IS_THIS_KIND : PM_NOT_THIS_KIND;
}

static struct pm_error *load(const struct pm_job *job, struct pm_input *input, struct pm_load *load)
{
	struct pm_consumer consumers[PM_MAX_CONSUMERS];
	size_t count = 0;
	PM_SCOPED(pm_stack_counting) counting;
	pm_stack_counting_init(&counting, load->stacks);
	if (load->stacks) {
		const struct pm_settings *settings = job->settings;
		const char *labels = settings->labels ? settings->labels : settings->shown_labels;
		PM_TRY(pm_labels_choose(labels ? labels : PM_DEFAULT_LABELS, &counting.labels));
		counting.weight = PM_MAX(load->weight, 1);
		counting.drops_kernel_frames = settings->drops_kernel_frames;
		counting.adds_perf_comments = settings->adds_perf_comments;
		if (load->will_name)
			counting.preloader.what = settings->hides_inlines ? PM_PRELOAD_SYMBOLS :
									    PM_PRELOAD_DEBUG_INFO;
		consumers[count++] = pm_count_stacks(&counting);
	}
	for (size_t i = 0; i < load->consumer_count; i++)
		consumers[count++] = load->consumers[i];
	return pm_pipeline_run(input, &job->pipeline, consumers, count);
}

static struct pm_error *describe(const struct pm_job *job, struct pm_input *input,
				 struct pm_buffer *out)
{
	pm_survey_printer *print =
		job->settings->wants_json ? pm_survey_put_json : pm_survey_put_text;
	return pm_survey_run(input, &job->pipeline, print, job->settings->is_verbose, out);
}

static PM_DEFINE_OPTIONS(pm_dump_options, .is_one_record = false);

static struct pm_error *read_place(const struct pm_flag_value *value)
{
	struct pm_dump_options *options = value->options;
	const char *colon = strchr(value->text, ':');
	options->is_one_record = true;
	options->part_name = NULL;
	if (colon)
		PM_TRY_ALLOC(options->part_name =
				     pm_arena_copy(&value->settings->arena, value->text,
						   (size_t)(colon - value->text)));
	if (!pm_text_parse_u64(colon ? colon + 1 : value->text, &options->file_off))
		return pm_flag_refuse(value, "an offset such as 0x1a8 or data.1:0x40");
	return NULL;
}

static const struct pm_flag dump_flags[] = {
	{ "at", 0, "OFFSET", "only the record that starts there; data.N:OFFSET in a directory",
	  PM_AS_CUSTOM(pm_dump_options, file_off, read_place) },
	{ "file-order", 0, NULL, "a recording's records as stored, not by time",
	  PM_AS_SWITCH(pm_dump_options, in_file_order) },
	{ "show-stack-bytes", 0, NULL, "also the stack memory in its samples, which is private",
	  PM_AS_SWITCH(pm_dump_options, shows_stack_bytes) },
	{ 0 },
};

static struct pm_error *dump(const struct pm_job *job, struct pm_input *input)
{
	struct pm_dump_options options = *PM_OPTIONS(job->settings, pm_dump_options);
	options.pipeline = &job->pipeline;
	if (options.shows_stack_bytes && job->pipeline.stack_data != PM_STACK_DATA_UNWIND)
		return pm_error_new(PM_EUSAGE, "--show-stack-bytes shows what --no-unwind and "
					       "--reject-stack-data keep out; give one");

	PM_AUTO(pm_output) output = NULL;
	PM_TRY(pm_job_open_output(job, &output));
	PM_TRY(pm_dump_recording(input, &options, output));
	return pm_job_commit(job, output);
}

const struct pm_input_kind pm_input_recording = {
	.description = "a perf recording",
	.contents = PM_CONTENT_RECORDS | PM_CONTENT_STACKS,
	.loads_apart = true,
	.recognize = recognize,
	.dump_flags = dump_flags,
	.load = load,
	.dump = dump,
	.describe = describe,
};
