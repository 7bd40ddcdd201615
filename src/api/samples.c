/* The pipeline pushes a batch of samples at a time; they wait here until the caller pulls them. */
#include "api/client.h"
#include "base/stand_in.h"
#include "job/load.h"
#include "resolve/namer.h"

struct queued_sample {
	struct pm_resolved_sample sample;
	size_t first_frame;
	size_t depth;
};

struct pm_samples {
	struct pm_client client;
	struct pm_input *input;
	struct pm_consumer consumer;
	struct pm_pipeline *pipeline;
	struct pm_namer namer;
	unsigned details; /* enum pm_naming_detail */
	bool drops_kernel_frames;
	bool has_ended;

	PM_VECTOR(struct queued_sample) queue;
	PM_VECTOR(struct pm_frame) queued_frames;
	size_t taken;

	PM_VECTOR(struct pm_resolved_frame) frames;
	PM_VECTOR(const struct pm_resolved_frame *) frame_pointers;
};

PM_DEFINE_AUTO(pm_samples, pm_samples_close)

static struct pm_error *enqueue(void *context, const struct pm_item *item)
{
	struct pm_samples *samples = context;
	const struct pm_stack *stack;
	PM_TRY(pm_item_stack(item, &stack));
	size_t first = samples->drops_kernel_frames ? pm_stack_kernel_depth(stack) : 0;
	if (first == stack->depth)
		return NULL;
	const struct queued_sample queued = {
		.sample = { .event = item->event->name,
			    .comm = item->view->comm,
			    .time_ns = item->sample->who.time_ns,
			    .period = item->sample->period,
			    .pid = item->view->pid,
			    .tid = item->view->tid,
			    .cpu = item->sample->who.cpu,
			    .is_truncated = stack->end != PM_STACK_COMPLETE },
		.first_frame = samples->queued_frames.count,
		.depth = stack->depth - first,
	};
	for (size_t i = first; i < stack->depth; i++)
		PM_TRY(PM_VECTOR_PUSH(&samples->queued_frames, stack->frames[i]));
	return PM_VECTOR_PUSH(&samples->queue, queued);
}

static bool heeds(const struct pm_flag *flag)
{
	if (pm_flag_is_in(flag, pm_pipeline_flags))
		return !PM_FLAG_SETS(flag, pm_settings, pipeline.jobs);
	return pm_flag_is_in(flag, pm_search_flags) || pm_flag_is_in(flag, pm_filter_flags) ||
	       PM_FLAG_SETS(flag, pm_settings, drops_kernel_frames);
}

struct pm_error *pm_samples_open(const char *path, const struct pm_options *options,
				 struct pm_samples **out)
{
	PM_AUTO(pm_samples) samples = calloc(1, sizeof(*samples));
	PM_TRY_ALLOC(samples);
	PM_TRY(pm_client_init_job(&samples->client, options, "pm_samples_open", heeds));
	const struct pm_job *job = &samples->client.job;
	samples->details = job->settings->hides_inlines ? PM_DETAIL_NONE : PM_DETAIL_INLINES;
	samples->drops_kernel_frames = job->settings->drops_kernel_frames;
	samples->consumer = (struct pm_consumer){ .context = samples,
						  .takes_named_waits = true,
						  .trace_uses = PM_TRACE_FOR_STACKS,
						  .sample = enqueue };
	samples->namer.binaries = job->pipeline.binaries;
	PM_TRY(pm_job_open_recording(job, path, &samples->input));
	PM_TRY(pm_error_wrap(pm_pipeline_open(samples->input, &job->pipeline, &samples->consumer, 1,
					      &samples->pipeline),
			     "%s", samples->input->name));
	*out = PM_MOVE(samples);
	return NULL;
}

static struct pm_error *add_frames(struct pm_samples *samples, const struct pm_frame *frame)
{
	struct pm_inline_stack stack;
	PM_TRY(pm_namer_name(&samples->namer, frame, samples->details, &stack));
	for (size_t i = 0; i < stack.depth; i++) {
		const struct pm_inline_frame *named = &stack.frames[i];
		bool has_name = named->name && !pm_name_is_stand_in(named->name);
		const struct pm_resolved_frame resolved = {
			.address = frame->vaddr,
			.module_offset = frame->offset,
			.module = frame->module ? frame->module->path : NULL,
			.function = has_name ? named->name : NULL,
			.file = *named->file ? named->file : NULL,
			.line = named->line,
			.is_inlined = i + 1 < stack.depth,
			.is_kernel = pm_mode_is_kernel(frame->mode),
		};
		PM_TRY(PM_VECTOR_PUSH(&samples->frames, resolved));
	}
	return NULL;
}

static struct pm_error *resolve(struct pm_samples *samples, struct queued_sample *queued)
{
	samples->frames.count = 0;
	samples->frame_pointers.count = 0;
	for (size_t i = 0; i < queued->depth; i++)
		PM_TRY(add_frames(samples, &samples->queued_frames.items[queued->first_frame + i]));
	PM_VECTOR_EACH(frame, &samples->frames)
		PM_TRY(PM_VECTOR_PUSH(&samples->frame_pointers, frame));
	queued->sample.frames = samples->frame_pointers.items;
	queued->sample.frame_count = samples->frames.count;
	return NULL;
}

struct pm_error *pm_samples_next(struct pm_samples *samples, const struct pm_resolved_sample **out)
{
	if (samples->taken == samples->queue.count) {
		samples->taken = samples->queue.count = samples->queued_frames.count = 0;
		while (!samples->queue.count && !samples->has_ended)
			PM_TRY(pm_error_wrap(
				pm_pipeline_step(samples->pipeline, &samples->has_ended), "%s",
				samples->input->name));
	}
	if (!samples->queue.count) {
		PM_TRY(pm_job_check(&samples->client.job));
		pm_client_report(&samples->client);
		*out = NULL;
		return NULL;
	}
	struct queued_sample *queued = &samples->queue.items[samples->taken++];
	PM_TRY(resolve(samples, queued));
	*out = &queued->sample;
	return NULL;
}

void pm_samples_close(struct pm_samples *samples)
{
	if (!samples)
		return;
	PM_VECTOR_FINI(&samples->queue);
	PM_VECTOR_FINI(&samples->queued_frames);
	PM_VECTOR_FINI(&samples->frames);
	PM_VECTOR_FINI(&samples->frame_pointers);
	pm_namer_fini(&samples->namer);
	pm_pipeline_close(samples->pipeline);
	pm_input_close(samples->input);
	pm_client_fini(&samples->client);
	free(samples);
}
