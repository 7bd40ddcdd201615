/* The events of a recording, their names, and which of them owns a record. */
#include "perfdata/header.h"

#define MAX_LAYOUTS 16

struct pm_error *pm_header_new(struct pm_notes *notes, struct pm_header **out)
{
	struct pm_header *header = malloc(sizeof(*header));
	PM_TRY_ALLOC(header);
	*header = (struct pm_header){
		.hostname = "",
		.os_release = "",
		.perf_version = "",
		.architecture_name = "",
		.cpu_description = "",
		.cpu_id = "",
		.notes = notes,
	};
	*out = header;
	return NULL;
}

void pm_header_free(struct pm_header *header)
{
	if (!header)
		return;
	PM_VECTOR_FINI(&header->events);
	PM_VECTOR_FINI(&header->layouts);
	PM_VECTOR_FINI(&header->command_line);
	PM_VECTOR_FINI(&header->build_ids);
	pm_map_fini(&header->ids);
	pm_arena_fini(&header->arena);
	free(header);
}

struct pm_error *pm_header_add_id(struct pm_header *header, uint64_t id, struct pm_id_entry **out)
{
	struct pm_map_entry *slot = pm_map_entry(&header->ids, id);
	PM_TRY_ALLOC(slot);
	if (!slot->pointer) {
		const struct pm_id_entry blank = { .cpu = -1, .tid = -1, .vcpu = -1 };
		PM_TRY_ALLOC(slot->pointer = pm_arena_copy(&header->arena, &blank, sizeof(blank)));
	}
	*out = slot->pointer;
	return NULL;
}

static bool same_layout(const struct pm_event *a, const struct pm_event *b)
{
	return a->id_at == b->id_at && a->trailer_id_back == b->trailer_id_back &&
	       a->trailer_size == b->trailer_size;
}

static struct pm_error *add_layout(struct pm_header *header, const struct pm_event *event)
{
	PM_VECTOR_EACH(known, &header->layouts) {
		if (same_layout(*known, event))
			return NULL;
	}
	return header->layouts.count < MAX_LAYOUTS ? PM_VECTOR_PUSH(&header->layouts, event) : NULL;
}

static struct pm_error *add_ids(struct pm_header *header, struct pm_event *event,
				const struct pm_words *ids)
{
	uint64_t *copy = pm_arena_allocate(&header->arena, ids->count * sizeof(*copy));
	PM_TRY_ALLOC(copy);
	for (size_t i = 0; i < ids->count; i++) {
		struct pm_id_entry *entry;
		copy[i] = pm_words_at(ids, i);
		PM_TRY(pm_header_add_id(header, copy[i], &entry));
		entry->event = event;
	}
	event->ids = copy;
	event->id_count = ids->count;
	return NULL;
}

static struct pm_error *name_by_attr(struct pm_header *header, struct pm_event *event)
{
	PM_SCOPED(pm_buffer) name = { 0 };
	pm_attr_put_name(&event->attr, &name);
	PM_TRY(pm_buffer_check(&name));
	return pm_header_name_event(header, event, name.data, name.size, PM_NAME_DERIVED);
}

/** The event that comes next, not yet in the list. */
static struct pm_error *new_event(struct pm_header *header, struct pm_event **out)
{
	if (header->events.count == PM_MAX_EVENTS)
		return pm_error_new(PM_ELIMIT, "more events than the limit of %d", PM_MAX_EVENTS);
	struct pm_event *event = pm_arena_allocate(&header->arena, sizeof(*event));
	PM_TRY_ALLOC(event);
	*event = (struct pm_event){
		.index = (uint32_t)header->events.count,
		.unit = "",
		.scale = 1,
		.leader_index = (uint32_t)header->events.count,
		.group_name = "",
	};
	*out = event;
	return NULL;
}

struct pm_error *pm_header_synthesize_event(struct pm_header *header, const char *name,
					    const struct pm_attr *attr, struct pm_event **out)
{
	struct pm_event *event;
	PM_TRY(new_event(header, &event));
	event->attr = *attr;
	event->is_synthesized = true;
	pm_event_lay_out(event);
	PM_TRY(pm_header_name_event(header, event, name, strlen(name), PM_NAME_FROM_UPDATE));
	PM_TRY(PM_VECTOR_PUSH(&header->events, event));
	header->synthesized_count++;
	*out = event;
	return NULL;
}

struct pm_error *pm_header_add_event(struct pm_header *header, const uint8_t *attr, size_t size,
				     const struct pm_words *ids)
{
	struct pm_event *event;
	PM_TRY(new_event(header, &event));
	PM_TRY_ALLOC(event->raw_attr = pm_arena_copy(&header->arena, attr, size));
	event->raw_attr_size = size;
	event->swap = header->swap;
	pm_event_decode(event);
	PM_TRY(add_ids(header, event, ids));
	PM_TRY(name_by_attr(header, event));
	PM_TRY(add_layout(header, event));
	return PM_VECTOR_PUSH(&header->events, event);
}

struct pm_error *pm_header_name_event(struct pm_header *header, struct pm_event *event,
				      const void *name, size_t size, enum pm_name_quality quality)
{
	size_t length = size ? strnlen(name, size) : 0;
	if (!length || quality < event->name_quality)
		return NULL;
	const char *copy = pm_arena_copy(&header->arena, name, length);
	PM_TRY_ALLOC(copy);
	event->name = copy;
	event->name_quality = (uint8_t)quality;
	return NULL;
}

unsigned pm_header_namesake_number(const struct pm_header *header, const struct pm_event *event)
{
	unsigned number = 1;
	for (uint32_t i = 0; i < event->index; i++)
		number += strcmp(header->events.items[i]->name, event->name) == 0;
	return number;
}

void pm_header_put_distinct_name(const struct pm_header *header, const struct pm_event *event,
				 struct pm_buffer *out)
{
	unsigned number = pm_header_namesake_number(header, event);
	pm_buffer_text(out, event->name);
	if (number > 1)
		pm_buffer_printf(out, "#%u", number);
}

struct pm_error *pm_header_name_config(struct pm_header *header, uint64_t config, const void *name,
				       size_t size)
{
	/* The table lacks the events' types, so use it only if just one event has this config. */
	struct pm_event *only = NULL;
	size_t matches = 0;
	PM_VECTOR_EACH(event, &header->events) {
		if ((*event)->attr.config == config) {
			only = *event;
			matches++;
		}
	}
	if (matches == 1)
		return pm_header_name_event(header, only, name, size, PM_NAME_FROM_EVENT_TYPES);
	return NULL;
}

/** The id of @record if it has @layout's form; false when that form has none, or does not fit. */
static bool read_id(const struct pm_record *record, const struct pm_event *layout, uint64_t *out)
{
	size_t at = layout->id_at;
	if (record->type != PM_RECORD_SAMPLE) {
		if (!layout->trailer_id_back ||
		    record->size < PM_RECORD_HEADER_SIZE + layout->trailer_size)
			return false;
		at = pm_record_trailer_end(record, layout->trailer_size) - layout->trailer_id_back;
	}
	if (!at || at + 8 > record->size)
		return false;
	*out = pm_load_u64(record->bytes + at, record->swap);
	return true;
}

static bool has_one_owner(const struct pm_header *header)
{
	return header->events.count - header->synthesized_count == 1 || !header->ids.count;
}

static const struct pm_event *find_owner(const struct pm_header *header,
					 const struct pm_record *record)
{
	const struct pm_event *first = header->events.items[0];
	if (has_one_owner(header))
		return first;
	bool is_sample = record->type == PM_RECORD_SAMPLE;
	bool has_unknown_id = false;
	PM_VECTOR_EACH(layout, &header->layouts) {
		uint64_t id;
		if (!read_id(record, *layout, &id))
			continue;
		const struct pm_id_entry *entry = pm_header_id(header, id);
		const struct pm_event *owner = entry ? entry->event : NULL;
		if (owner &&
		    (is_sample ? owner->id_at == (*layout)->id_at : same_layout(owner, *layout)))
			return owner;
		/* Id 0 marks a record that the recorder made up, in the first event's form. */
		has_unknown_id |= id != 0 && *layout == first;
	}
	/* A mapping is worth applying whoever owns it; a sample of no known event is not usable. */
	return is_sample && has_unknown_id ? NULL : first;
}

static size_t time_position(const struct pm_record *record)
{
	const struct pm_event *event = record->event;
	if (record->type == PM_RECORD_SAMPLE)
		return event->time_at + 8U <= record->size ? event->time_at : 0;
	if (!event->time_at || !event->trailer_size ||
	    record->size < PM_RECORD_HEADER_SIZE + event->trailer_size)
		return 0;
	return pm_record_trailer_end(record, event->trailer_size) - event->trailer_size +
	       event->trailer_time_at;
}

void pm_header_identify(const struct pm_header *header, struct pm_record *record)
{
	record->event = NULL;
	record->time_ns = 0;
	bool is_kernel_record =
		record->type >= PM_RECORD_MMAP && record->type <= PM_RECORD_CALLCHAIN_DEFERRED;
	if (!is_kernel_record || !header->events.count)
		return;
	record->event = find_owner(header, record);
	size_t at = record->event ? time_position(record) : 0;
	uint64_t time_ns = at ? pm_load_u64(record->bytes + at, record->swap) : 0;
	record->time_ns = time_ns == UINT64_MAX ? 0 : time_ns;
}

bool pm_header_tells_by_id(const struct pm_header *header, const struct pm_event *event,
			   size_t *out_id_at)
{
	*out_id_at = has_one_owner(header) ? 0 : event->id_at;
	return has_one_owner(header) ||
	       (event->id_at && event->id_at == header->layouts.items[0]->id_at &&
		header->layouts.count == 1);
}
