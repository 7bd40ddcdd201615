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
		counting.jobs = job->pipeline.jobs;
		counting.drops_kernel_frames = pm_job_has(job, "no-kernel");
		counting.adds_perf_comments = pm_job_has(job, "perf-comments");
		consumers[count++] = pm_count_stacks(&counting);
	}
	for (size_t i = 0; i < load->consumer_count; i++)
		consumers[count++] = load->consumers[i];
	return pm_pipeline_run(input, &job->pipeline, consumers, count);
}

const struct pm_input_kind pm_input_recording = {
	.description = "a perf recording",
	.contents = PM_CONTENT_RECORDS | PM_CONTENT_STACKS,
	.recognize = recognize,
	.load = load,
	.diff = pm_job_diff_stacks,
};
