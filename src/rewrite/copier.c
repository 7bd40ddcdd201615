#include "rewrite/copier.h"

#include "perfdata/tracing_data.h"

static bool has_tracing_data(const struct pm_header *header)
{
	const struct pm_bytes *section = &header->features[PM_FEATURE_TRACING_DATA];
	struct pm_tracing_data data;
	return section->bytes && pm_tracing_data_open(section->bytes, section->size, &data);
}

struct pm_new_event pm_copier_event(const struct pm_copier *copier, const struct pm_event *event)
{
	struct pm_new_event copy = pm_new_event_from(event);
	if (event->attr.type == PM_EVENT_TRACEPOINT && !has_tracing_data(copier->header)) {
		pm_new_event_forget_format(&copy);
		pm_notes_item(copier->notes, PM_NOTE_WARNING,
			      "wrote {count} tracepoint{s} without a format as raw events, which "
			      "perf reads without their fields",
			      "%s", event->name);
	}
	return copy;
}

/** Whether @record only frames others or adds to the header, so that it is never copied. */
static bool is_framing(const struct pm_record *record)
{
	switch (record->type) {
	case PM_RECORD_ATTR:
	case PM_RECORD_EVENT_TYPE:
	case PM_RECORD_TRACING_DATA:
	case PM_RECORD_BUILD_ID:
	case PM_RECORD_FEATURE:
	case PM_RECORD_FINISHED_ROUND:
	case PM_RECORD_COMPRESSED:
	case PM_RECORD_COMPRESSED2:
		return true;
	default:
		return false;
	}
}

static bool is_whole(const struct pm_record *record)
{
	union {
		struct pm_sample sample;
		struct pm_mmap_record mmap;
		struct pm_comm_record comm;
		struct pm_task_record task;
		struct pm_bytes contents;
	} scratch;
	switch (record->type) {
	case PM_RECORD_SAMPLE:
		return pm_sample_decode(record, &scratch.sample);
	case PM_RECORD_MMAP:
	case PM_RECORD_MMAP2:
		return pm_record_mmap(record, &scratch.mmap);
	case PM_RECORD_COMM:
		return pm_record_comm(record, &scratch.comm);
	case PM_RECORD_FORK:
	case PM_RECORD_EXIT:
		return pm_record_task(record, &scratch.task);
	default:
		return !record->event || pm_record_contents(record, &scratch.contents);
	}
}

bool pm_copier_accepts(struct pm_copier *copier, const struct pm_record *record)
{
	if (is_framing(record))
		return false;
	if (!pm_record_type_name(record->type) || record->type > PM_RECORD_FINISHED_INIT) {
		copier->foreign_records++;
		return false;
	}
	/* The reader reports samples of unknown ids. */
	if (record->type < PM_RECORD_FIRST_TOOL_TYPE && !record->event)
		return false;
	bool is_accepted = is_whole(record);
	copier->short_records += !is_accepted;
	return is_accepted;
}

uint64_t pm_copier_own_id(const struct pm_header *header, const struct pm_event *event, uint64_t id)
{
	const struct pm_id_entry *entry = pm_header_id(header, id);
	return entry && entry->event == event ? id : 0;
}

struct pm_error *pm_copier_identify(struct pm_copier *copier, const struct pm_record *record,
				    uint32_t event)
{
	struct pm_rewriter *rewriter = copier->rewriter;
	struct pm_record_id who = pm_record_id(record);
	if (!pm_copier_own_id(copier->header, record->event, who.id))
		who.id = rewriter->events.items[event].ids[0];
	if (record->type == PM_RECORD_SAMPLE) {
		struct pm_sample sample;
		pm_sample_decode(record, &sample);
		sample.who = who;
		return pm_rewriter_put_sample(rewriter, event, record->misc, &sample);
	}
	struct pm_bytes contents;
	if (!pm_record_contents(record, &contents))
		return NULL;
	pm_buffer_bytes(&pm_rewriter_begin(rewriter, record->type, record->misc)->bytes,
			contents.bytes, contents.size);
	return pm_rewriter_end_as(rewriter, event, &who);
}

static bool takes_feature(const struct pm_copier *copier, unsigned feature)
{
	const struct pm_bytes *section = &copier->header->features[feature];
	switch (feature) {
	case PM_FEATURE_BUILD_ID:
	case PM_FEATURE_EVENT_DESCRIPTION:
	case PM_FEATURE_AUXTRACE:
	case PM_FEATURE_DIRECTORY:
	case PM_FEATURE_COMPRESSED:
		return false;
	case PM_FEATURE_TRACING_DATA:
		return has_tracing_data(copier->header);
	case PM_FEATURE_BRANCH_STACK:
	case PM_FEATURE_STAT:
		return section->bytes;
	case PM_FEATURE_GROUP_DESCRIPTION:
		return section->size && !copier->changes_events;
	case PM_FEATURE_SAMPLE_TIME:
		return section->size && !copier->changes_samples;
	default:
		/* In a pipe, perf stops at a feature that it does not know. */
		return section->size && (feature <= PM_FEATURE_PMU_CAPABILITIES ||
					 !pm_writer_is_pipe(copier->rewriter->writer));
	}
}

static struct pm_error *take_features(struct pm_copier *copier)
{
	PM_TRY(pm_rewriter_blank_host_name(copier->rewriter));
	for (unsigned feature = PM_FEATURE_TRACING_DATA; feature < PM_FEATURE_COUNT; feature++) {
		const struct pm_bytes *section = &copier->header->features[feature];
		if (takes_feature(copier, feature))
			PM_TRY(pm_writer_set_feature(copier->rewriter->writer, feature,
						     section->bytes, section->size));
	}
	return NULL;
}

static void take_build_ids(struct pm_copier *copier)
{
	while (copier->build_ids_taken < copier->header->build_ids.count)
		pm_rewriter_add_build_id(
			copier->rewriter,
			&copier->header->build_ids.items[copier->build_ids_taken++]);
}

struct pm_error *pm_copier_start(struct pm_copier *copier)
{
	if (!pm_writer_is_pipe(copier->rewriter->writer))
		return NULL;
	take_build_ids(copier);
	PM_TRY(take_features(copier));
	PM_TRY(pm_rewriter_name_events(copier->rewriter));
	return pm_rewriter_flush_build_ids(copier->rewriter);
}

struct pm_error *pm_copier_finish(struct pm_copier *copier)
{
	pm_notes_count(copier->notes, PM_NOTE_WARNING, copier->foreign_records,
		       "left out {count} record{s} of kinds at which older perf versions stop");
	pm_notes_count(copier->notes, PM_NOTE_DAMAGE, copier->short_records,
		       "left out {count} record{s} too short for the contents");
	PM_VECTOR_EACH(event, &copier->rewriter->events) {
		if (pm_new_event_attr_size(event) > PM_PORTABLE_ATTR_SIZE)
			pm_notes_item(
				copier->notes, PM_NOTE_WARNING,
				"perf 6.1 will refuse this file, as events use newer settings",
				"%s", event->name);
	}
	take_build_ids(copier);
	if (!pm_writer_is_pipe(copier->rewriter->writer))
		PM_TRY(take_features(copier));
	return pm_rewriter_finish(copier->rewriter);
}
