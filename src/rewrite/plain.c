/* The plain copy. Records keep their bytes, unless a sample must lose or gain something. */
#include "pipeline/worker.h"
#include "rewrite/copier.h"
#include "rewrite/pinner.h"

#define DEFERRING_FLAGS (UINT64_C(3) << PM_ATTR_DEFER_CALLCHAIN)

struct plain_copy {
	struct pm_rewrite *rewrite;
	struct pm_rewriter rewriter;
	struct pm_copier copier;
	struct pm_pinner pinner;
	struct pm_packer chain;
	bool has_started;
	bool is_in_pipeline;
};

static void plain_copy_fini(struct plain_copy *copy)
{
	pm_rewriter_fini(&copy->rewriter);
	pm_pinner_fini(&copy->pinner);
	pm_packer_fini(&copy->chain);
}

static bool drops_dumps(const struct plain_copy *copy)
{
	return copy->rewrite->options->stack_data == PM_STACK_DATA_IGNORE;
}

/** A pipe can bring new events at any time. */
static struct pm_error *take_events(struct plain_copy *copy)
{
	const struct pm_header *header = copy->copier.header;
	while (copy->rewriter.events.count < header->events.count) {
		const struct pm_event *event = header->events.items[copy->rewriter.events.count];
		PM_TRY(pm_rewrite_check_filter(copy->rewrite, event));
		struct pm_new_event added = pm_copier_event(&copy->copier, event);
		struct pm_attr *attr = &added.attr;
		if (drops_dumps(copy) && (attr->sample_type & PM_SAMPLE_DUMPS)) {
			attr->sample_type &= ~(uint64_t)PM_SAMPLE_DUMPS;
			attr->user_register_mask = attr->interrupt_register_mask = 0;
			attr->user_stack_size = 0;
		}
		if (copy->is_in_pipeline && (attr->flags & DEFERRING_FLAGS)) {
			attr->flags &= ~DEFERRING_FLAGS;
			copy->rewriter.has_late_records = true;
		}
		copy->rewrite->holds_dumps |= (attr->sample_type & PM_SAMPLE_STACK_USER) != 0;
		PM_TRY(pm_rewriter_add_event(&copy->rewriter, &added));
	}
	if (copy->has_started)
		return NULL;
	copy->has_started = true;
	return pm_copier_start(&copy->copier);
}

static struct pm_error *copy_record(struct plain_copy *copy, const struct pm_record *record)
{
	if (!pm_copier_accepts(&copy->copier, record))
		return NULL;
	PM_TRY(take_events(copy));
	PM_TRY(pm_pinner_take(&copy->pinner, record));
	return pm_rewriter_copy(&copy->rewriter, record);
}

static struct pm_error *start(void *context, const struct pm_recording *recording)
{
	struct plain_copy *copy = context;
	copy->copier.header = recording->header;
	copy->chain.swap = recording->header->swap;
	if (*pm_reader_directory(recording->reader) &&
	    !recording->header->features[PM_FEATURE_DIRECTORY].bytes)
		pm_notes_add(recording->notes, PM_NOTE_WARNING,
			     "the folder's other files, such as kcore_dir, are not in the copy");
	PM_TRY(pm_pinner_init(&copy->pinner, copy->rewrite, recording->reader, &copy->rewriter));
	return pm_rewriter_start(&copy->rewriter, copy->rewrite->output, recording->header->swap);
}

static struct pm_error *take_record(void *context, const struct pm_item *item)
{
	if (item->record->type == PM_RECORD_CALLCHAIN_DEFERRED)
		return NULL;
	return copy_record(context, item->record);
}

/** Puts the user frames that came later in place of the cookie that stood for them. */
static struct pm_error *join_chain(struct plain_copy *copy, const struct pm_words *deferred,
				   struct pm_words *chain)
{
	if (chain->count < 2 || pm_words_at(chain, chain->count - 2) != PM_CONTEXT_USER_DEFERRED)
		return NULL;
	struct pm_buffer *bytes = &copy->chain.bytes;
	bytes->size = 0;
	pm_buffer_bytes(bytes, chain->bytes, 8 * (chain->count - 2));
	pm_pack_u64(&copy->chain, PM_CONTEXT_USER);
	pm_buffer_bytes(bytes, deferred->bytes, 8 * deferred->count);
	*chain = pm_packer_words(&copy->chain);
	return pm_buffer_check(bytes);
}

static struct pm_error *take_sample(void *context, const struct pm_item *item)
{
	struct plain_copy *copy = context;
	const struct pm_record *record = item->record;
	struct pm_sample sample;
	/* Decoded again, as the item's period may be that of one counter. */
	if (pm_item_is_repeat(item) || !pm_sample_decode(record, &sample))
		return NULL;
	PM_TRY(take_events(copy));
	PM_TRY(join_chain(copy, &item->worker->resolver.deferred, &sample.callchain));
	return pm_rewriter_put_sample(&copy->rewriter, record->event->index, record->misc, &sample);
}

static struct pm_error *finish(void *context, const struct pm_recording *recording PM_UNUSED)
{
	struct plain_copy *copy = context;
	copy->rewrite->records = copy->rewriter.records;
	copy->rewrite->samples = copy->rewriter.samples;
	if (!copy->rewriter.records)
		return NULL;
	PM_TRY(take_events(copy));
	return pm_copier_finish(&copy->copier);
}

static struct pm_error *copy_through_pipeline(struct plain_copy *copy)
{
	struct pm_pipeline_options options = *copy->rewrite->options;
	options.jobs = 1; /* nothing is unwound, so more threads would only wait for each other */
	options.reader.keep_aux_data = true;
	copy->is_in_pipeline = true;
	const struct pm_consumer consumer = { .context = copy,
					      .start = start,
					      .sample = take_sample,
					      .record = take_record,
					      .finish = finish };
	return pm_pipeline_run(copy->rewrite->input, &options, &consumer, 1);
}

static bool defers_chains(const struct pm_header *header)
{
	PM_VECTOR_EACH(event, &header->events) {
		if (pm_attr_has(&(*event)->attr, PM_ATTR_DEFER_CALLCHAIN))
			return true;
	}
	return false;
}

struct pm_error *pm_rewrite_plain(struct pm_rewrite *rewrite)
{
	const struct pm_pipeline_options *options = rewrite->options;
	PM_SCOPED(plain_copy) copy = { .rewrite = rewrite };
	copy.copier =
		(struct pm_copier){ .rewriter = &copy.rewriter,
				    .notes = options->notes,
				    .changes_samples = !pm_filter_is_empty(&options->filter) };
	if (copy.copier.changes_samples || options->stack_data != PM_STACK_DATA_UNWIND)
		return copy_through_pipeline(&copy);

	/* The reader alone also passes samples that the pipeline has no use for. */
	const struct pm_reader_options reader_options = pm_rewrite_reader_options(rewrite);
	PM_AUTO(pm_reader) reader = NULL;
	PM_TRY(pm_reader_open(rewrite->input, &reader_options, &reader));
	const struct pm_recording recording = { .header = pm_reader_header(reader),
						.reader = reader,
						.notes = options->notes };
	if (defers_chains(recording.header) &&
	    (rewrite->input->is_seekable || rewrite->input->is_directory)) {
		rewrite->input->position = 0;
		return copy_through_pipeline(&copy);
	}
	if (defers_chains(recording.header))
		pm_notes_add(
			options->notes, PM_NOTE_WARNING,
			"call chains from a pipe stay deferred, which needs perf 6.19; convert "
			"the copy once more to join them");
	PM_TRY(start(&copy, &recording));
	for (;;) {
		const struct pm_record *record;
		PM_TRY(pm_rewrite_next(rewrite, reader, &record));
		if (!record)
			return finish(&copy, &recording);
		PM_TRY(copy_record(&copy, record));
	}
}
