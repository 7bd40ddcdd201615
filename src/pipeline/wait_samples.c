#include "pipeline/wait_samples.h"

struct pm_error *pm_wait_samples_init(struct pm_wait_samples *samples,
				      const struct pm_wait_outlet *outlet)
{
	struct pm_header *header = outlet->header;
	/* The type and config are cpu-clock's, as periods are nanoseconds. */
	struct pm_attr attr = { .type = PM_EVENT_SOFTWARE,
				.sample_period = 1,
				.sample_type = PM_SAMPLE_IP | PM_SAMPLE_TID | PM_SAMPLE_TIME |
					       PM_SAMPLE_PERIOD | PM_SAMPLE_CALLCHAIN };
	PM_VECTOR_EACH(event, &header->events)
		attr.sample_type |= (*event)->attr.sample_type & PM_SAMPLE_CPU;
	samples->outlet = *outlet;
	PM_TRY(pm_header_synthesize_event(header, PM_WALL_EVENT, &attr, &samples->wall));
	return pm_header_synthesize_event(header, PM_OFF_CPU_EVENT, &attr, &samples->off_cpu);
}

static struct pm_error *keep_stackless(struct pm_wait_samples *samples,
				       const struct pm_stretch *stretch, struct pm_kept_sample *out)
{
	struct pm_packer *packer = &samples->record;
	packer->bytes.size = 0;
	size_t start = pm_pack_record_begin(packer, PM_RECORD_SAMPLE, PM_MODE_KERNEL);
	pm_pack_u64(packer, 0); /* no address */
	pm_pack_u32(packer, (uint32_t)stretch->pid);
	pm_pack_u32(packer, (uint32_t)stretch->tid);
	pm_pack_u64(packer, stretch->end_ns);
	if (pm_event_samples(samples->wall, PM_SAMPLE_CPU)) {
		pm_pack_u32(packer, (uint32_t)stretch->cpu);
		pm_pack_u32(packer, 0);
	}
	pm_pack_u64(packer, stretch->length_ns);
	pm_pack_u64(packer, 0); /* no chain */
	pm_pack_record_end(packer, start);
	PM_TRY(pm_buffer_check(&packer->bytes));
	PM_TRY_ALLOC(out->block = pm_block_new(&samples->kept.pool, packer->bytes.size));
	out->record = (struct pm_record){
		.bytes = memcpy(out->block->bytes, packer->bytes.data, packer->bytes.size),
		.event = samples->wall,
		.type = PM_RECORD_SAMPLE,
		.misc = PM_MODE_KERNEL,
		.size = (uint16_t)packer->bytes.size,
	};
	return pm_machines_view(samples->outlet.machines, &out->record, &out->view);
}

/** Cuts a stretch to the times that pass the filter. A sample of CPU time stays whole. */
static void clip(const struct pm_filter *filter, struct pm_stretch *stretch)
{
	if (!filter->has_time || stretch->end_ns >= PM_FIRST_FAKE_TIME_NS)
		return;
	uint64_t start_ns = stretch->end_ns - PM_MIN(stretch->length_ns, stretch->end_ns);
	start_ns = PM_MAX(start_ns, filter->range->start_ns);
	stretch->end_ns = PM_MIN(stretch->end_ns, filter->range->end_ns);
	stretch->length_ns = stretch->end_ns - PM_MIN(start_ns, stretch->end_ns);
}

static struct pm_error *pass(struct pm_wait_samples *samples, const struct pm_stretch *stretch,
			     const struct pm_kept_sample *sample)
{
	struct pm_batch_entry entry = { .record = sample->record,
					.view = sample->view,
					.event = samples->wall,
					.has_period = true,
					.activity = (uint8_t)stretch->activity,
					.period = stretch->length_ns };
	entry.record.time_ns = stretch->end_ns;
	/* With the sample's own position, that sample would count as a repeat of this one. */
	entry.record.position = (struct pm_position){ .file = UINT32_MAX };
	PM_TRY(samples->outlet.pass(samples->outlet.context, &entry, sample->block));
	entry.event = samples->off_cpu;
	return pm_activity_is_wait(stretch->activity) ?
		       samples->outlet.pass(samples->outlet.context, &entry, sample->block) :
		       NULL;
}

struct pm_error *pm_wait_samples_pass(struct pm_wait_samples *samples, struct pm_stretch stretch,
				      const struct pm_kept_sample *sample)
{
	if (!sample || stretch.activity != PM_RUNNING)
		clip(&samples->outlet.options->filter, &stretch);
	if (!stretch.length_ns)
		return NULL;
	samples->total_ns[stretch.activity] += stretch.length_ns;
	if (sample)
		return pass(samples, &stretch, sample);
	if (stretch.activity == PM_BLOCKED)
		samples->blocked_without_stack_ns += stretch.length_ns;
	struct pm_kept_sample stackless = { 0 };
	struct pm_error *error = keep_stackless(samples, &stretch, &stackless);
	if (!error)
		error = pass(samples, &stretch, &stackless);
	pm_block_release(stackless.block);
	return error;
}

void pm_wait_samples_fini(struct pm_wait_samples *samples)
{
	pm_packer_fini(&samples->record);
	pm_block_pool_fini(&samples->kept.pool);
}
