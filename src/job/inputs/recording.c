#include "base/text.h"
#include "inspect/dump/dump.h"
#include "job/diff_stacks.h"
#include "job/load.h"
#include "pipeline/count_stacks.h"

static enum pm_certainty recognize(const struct pm_input *input)
{
	return pm_reader_recognizes(input) ? PM_IS_THIS_KIND : PM_NOT_THIS_KIND;
}

static struct pm_error *load(struct pm_job *job, struct pm_input *input, struct pm_load *load)
{
	struct pm_consumer consumers[PM_MAX_CONSUMERS];
	size_t count = 0;
	PM_SCOPED(pm_stack_counting) counting;
	pm_stack_counting_init(&counting, load->stacks);
	if (load->stacks) {
		PM_TRY(pm_labels_choose(pm_job_text(job, "labels", PM_DEFAULT_LABELS),
					&counting.labels));
		counting.weight = PM_MAX(load->weight, 1);
		counting.drops_kernel_frames = pm_job_has(job, "no-kernel");
		counting.adds_perf_comments = pm_job_has(job, "perf-comments");
		consumers[count++] = pm_count_stacks(&counting);
	}
	for (size_t i = 0; i < load->consumer_count; i++)
		consumers[count++] = load->consumers[i];
	return pm_pipeline_run(input, &job->pipeline, consumers, count);
}

static const struct pm_flag dump_flags[] = {
	{ "at", 0, "OFFSET", "only the record that starts there; data.N:OFFSET in a directory" },
	{ "file-order", 0, NULL, "a recording's records as stored, not by time" },
	{ "show-stack-bytes", 0, NULL, "also the stack memory in its samples, which is private" },
	{ 0 },
};

static struct pm_error *read_place(struct pm_job *job, const char *text,
				   struct pm_dump_options *options)
{
	const char *colon = strchr(text, ':');
	if (colon)
		PM_TRY_ALLOC(options->part_name =
				     pm_arena_copy(&job->arena, text, (size_t)(colon - text)));
	if (!pm_text_parse_u64(colon ? colon + 1 : text, &options->file_off))
		return pm_error_new(PM_EUSAGE,
				    "--at takes an offset such as 0x1a8 or data.1:0x40, not '%s'",
				    text);
	return NULL;
}

static struct pm_error *dump(struct pm_job *job, struct pm_input *input)
{
	struct pm_dump_options options = {
		.pipeline = &job->pipeline,
		.in_file_order = pm_job_has(job, "file-order"),
		.shows_stack_bytes = pm_job_has(job, "show-stack-bytes"),
		.is_one_record = pm_job_has(job, "at"),
	};
	if (options.is_one_record)
		PM_TRY(read_place(job, pm_job_text(job, "at", ""), &options));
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
	.recognize = recognize,
	.dump_flags = dump_flags,
	.load = load,
	.dump = dump,
	.diff = pm_job_diff_stacks,
};
