/*
 * A copy in which the samples of a hardware trace take its place. The events that only served the
 * trace go too, since perf prints a field only if every event has it. Their records and their ids
 * pass to the first event of the trace.
 */
#include "rewrite/copier.h"
#include "rewrite/pinner.h"
#include "trace/source.h"

struct decoded_copy {
	struct pm_rewrite *rewrite;
	struct pm_rewriter rewriter;
	struct pm_copier copier;
	struct pm_pinner pinner;
	PM_VECTOR(uint32_t) new_events; /* by the old index */
	PM_VECTOR(uint64_t) heir_ids;
	uint64_t traced_samples;
};

static void decoded_copy_fini(struct decoded_copy *copy)
{
	pm_rewriter_fini(&copy->rewriter);
	pm_pinner_fini(&copy->pinner);
	PM_VECTOR_FINI(&copy->new_events);
	PM_VECTOR_FINI(&copy->heir_ids);
}

static bool is_dropped(const struct pm_recording *recording, const struct pm_event *event)
{
	return pm_event_is_dummy(event) ||
	       event->attr.type == recording->trace->setup.event->attr.type;
}

static struct pm_error *add_event(struct decoded_copy *copy, const struct pm_event *event,
				  bool is_heir)
{
	PM_TRY(pm_rewrite_check_filter(copy->rewrite, event));
	struct pm_new_event added = pm_copier_event(&copy->copier, event);
	added.attr.sample_type |= PM_SAMPLE_IDENTIFIER;
	added.attr.flags |= UINT64_C(1) << PM_ATTR_SAMPLE_ID_ALL;
	if (is_heir) {
		added.ids = copy->heir_ids.items;
		added.id_count = copy->heir_ids.count;
	}
	if (!added.id_count)
		return pm_error_new(PM_ECORRUPT, "its event %s has no ids; record again",
				    event->name);
	copy->rewrite->holds_dumps |= (added.attr.sample_type & PM_SAMPLE_STACK_USER) != 0;
	copy->new_events.items[event->index] = (uint32_t)copy->rewriter.events.count;
	return pm_rewriter_add_event(&copy->rewriter, &added);
}

static struct pm_error *inherit_ids(struct decoded_copy *copy, const struct pm_event *event)
{
	for (size_t i = 0; i < event->id_count; i++)
		PM_TRY(PM_VECTOR_PUSH(&copy->heir_ids, event->ids[i]));
	return NULL;
}

static struct pm_error *add_events(struct decoded_copy *copy, const struct pm_recording *recording)
{
	const struct pm_header *header = recording->header;
	const struct pm_event *heir = NULL;
	PM_VECTOR_EACH(event, &header->events)
		heir = heir || !(*event)->traced ? heir : *event;
	if (!heir)
		return pm_error_new(PM_EUSAGE,
				    "those letters of --itrace make no samples of a %s trace",
				    recording->trace->setup.name);
	PM_TRY(PM_VECTOR_RESIZE(&copy->new_events, header->events.count));
	PM_TRY(inherit_ids(copy, heir));
	PM_VECTOR_EACH(event, &header->events) {
		if (is_dropped(recording, *event))
			PM_TRY(inherit_ids(copy, *event));
	}
	PM_TRY(add_event(copy, heir, true));
	PM_VECTOR_EACH(event, &header->events) {
		if (*event != heir && !is_dropped(recording, *event))
			PM_TRY(add_event(copy, *event, false));
	}
	return NULL;
}

/** Says which guest and which of its CPUs each id of the new events stands for. */
static struct pm_error *index_guest_ids(struct decoded_copy *copy, const struct pm_event *event)
{
	for (size_t i = 1; event->traced && i < event->id_count; i++) {
		const struct pm_id_entry *id = pm_header_id(copy->copier.header, event->ids[i]);
		const uint64_t words[] = { 1,
					   event->ids[i],
					   UINT64_MAX,
					   UINT64_MAX,
					   (uint64_t)(int64_t)id->tid,
					   id->machine_pid,
					   (uint64_t)id->vcpu };
		pm_buffer_bytes(&pm_rewriter_begin(&copy->rewriter, PM_RECORD_ID_INDEX, 0)->bytes,
				words, sizeof(words));
		PM_TRY(pm_rewriter_end(&copy->rewriter));
	}
	return NULL;
}

static struct pm_error *start(void *context, const struct pm_recording *recording)
{
	struct decoded_copy *copy = context;
	if (!recording->trace)
		return pm_error_new(PM_EEMPTY, "it has no hardware trace for --itrace to decode");
	if (recording->header->swap)
		return pm_error_new(PM_EUNSUPPORTED, "it has another byte order than this machine");
	copy->copier.header = recording->header;
	PM_TRY(pm_pinner_init(&copy->pinner, copy->rewrite, recording->reader, &copy->rewriter));
	PM_TRY(pm_rewriter_start(&copy->rewriter, copy->rewrite->output, false));
	/* A sample of a trace can be earlier than the one before it, so no round is promised. */
	copy->rewriter.has_late_records =
		recording->trace->setup.kind == PM_TRACE_CORESIGHT && recording->trace->has_clock;
	PM_TRY(add_events(copy, recording));
	PM_TRY(pm_copier_start(&copy->copier));
	PM_VECTOR_EACH(event, &recording->header->events)
		PM_TRY(index_guest_ids(copy, *event));
	return NULL;
}

static struct pm_error *take_record(void *context, const struct pm_item *item)
{
	struct decoded_copy *copy = context;
	const struct pm_record *record = item->record;
	switch (record->type) {
	case PM_RECORD_AUX:
	case PM_RECORD_ITRACE_START:
	case PM_RECORD_AUX_OUTPUT_HW_ID:
	case PM_RECORD_AUXTRACE_INFO:
	case PM_RECORD_AUXTRACE:
	case PM_RECORD_AUXTRACE_ERROR:
	case PM_RECORD_EVENT_UPDATE: /* which would rename the heir */
		return NULL;
	default:
		break;
	}
	if (!pm_copier_accepts(&copy->copier, record))
		return NULL;
	PM_TRY(pm_pinner_take(&copy->pinner, record));
	if (!record->event)
		return pm_rewriter_copy(&copy->rewriter, record);
	return pm_copier_identify(&copy->copier, record,
				  copy->new_events.items[record->event->index]);
}

static struct pm_error *take_sample(void *context, const struct pm_item *item)
{
	struct decoded_copy *copy = context;
	const struct pm_event *event = item->record->event;
	copy->traced_samples += event->traced != 0;
	if (pm_item_is_repeat(item))
		return NULL;
	return pm_copier_identify(&copy->copier, item->record,
				  copy->new_events.items[event->index]);
}

static struct pm_error *finish(void *context, const struct pm_recording *recording)
{
	struct decoded_copy *copy = context;
	if (!copy->traced_samples)
		return pm_error_new(
			PM_EEMPTY,
			"its %s trace gives no samples, so the copy would only lose it; "
			"`perfmill script --itrace=e` shows what stands in the way",
			recording->trace->setup.name);
	copy->rewrite->records = copy->rewriter.records;
	copy->rewrite->samples = copy->rewriter.samples;
	PM_TRY(pm_rewrite_find_kernel_copies(copy->rewrite, recording->header));
	return pm_copier_finish(&copy->copier);
}

struct pm_error *pm_rewrite_decoded(struct pm_rewrite *rewrite)
{
	if (rewrite->options->stack_data != PM_STACK_DATA_UNWIND)
		return pm_error_new(
			PM_EUSAGE, "this copy keeps stack dumps as they are, which --no-unwind and "
				   "--reject-stack-data rule out; `perfmill scrub` it afterwards");
	PM_SCOPED(decoded_copy) copy = { .rewrite = rewrite };
	copy.copier = (struct pm_copier){ .rewriter = &copy.rewriter,
					  .notes = rewrite->options->notes,
					  .changes_samples = true,
					  .changes_events = true };
	const struct pm_consumer consumer = { .context = &copy,
					      .start = start,
					      .trace_uses = PM_TRACE_FOR_STACKS,
					      .ordered_sample = take_sample,
					      .ordered_record = take_record,
					      .finish = finish };
	return pm_pipeline_run(rewrite->input, rewrite->options, &consumer, 1);
}
