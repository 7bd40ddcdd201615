/* Records that add to the header: all of it in a pipe, and a few parts in a file. */
#include "perfdata/features.h"

#define ID_INDEX_ENTRY_SIZE 32
#define ID_INDEX_GUEST_SIZE 16

enum update_kind { UPDATE_UNIT, UPDATE_SCALE, UPDATE_NAME };

typedef struct pm_error *record_applier(struct pm_header *header, struct pm_cursor *body);

static struct pm_error *apply_attr(struct pm_header *header, struct pm_cursor *body)
{
	struct pm_cursor peek = *body;
	pm_cursor_skip(&peek, 4);
	uint32_t size = pm_cursor_u32(&peek);
	size = PM_MAX(size, PM_ATTR_FIRST_SIZE);
	const uint8_t *attr = pm_cursor_bytes(body, size);
	if (!attr)
		return NULL;
	const struct pm_words ids = { attr + size, pm_cursor_left(body) / 8, body->swap };
	return pm_header_add_event(header, attr, size, &ids);
}

static struct pm_error *apply_event_type(struct pm_header *header, struct pm_cursor *body)
{
	uint64_t config = pm_cursor_u64(body);
	size_t size = pm_cursor_left(body);
	return pm_header_name_config(header, config, pm_cursor_bytes(body, size), size);
}

static struct pm_error *add_feature(struct pm_header *header, unsigned feature,
				    const uint8_t *bytes, size_t size)
{
	const uint8_t *copy = pm_arena_copy(&header->arena, bytes, size);
	PM_TRY_ALLOC(copy);
	return pm_feature_add(header, feature, copy, size);
}

/** For simpleperf, which keeps the data inside the record. perf's comes after it. */
static struct pm_error *apply_tracing_data(struct pm_header *header, struct pm_cursor *body)
{
	struct pm_cursor data = pm_cursor_slice(body, pm_cursor_u32(body));
	return data.size ? add_feature(header, PM_FEATURE_TRACING_DATA, data.data, data.size) :
			   NULL;
}

static struct pm_error *apply_feature(struct pm_header *header, struct pm_cursor *body)
{
	uint64_t feature = pm_cursor_u64(body);
	size_t size = pm_cursor_left(body);
	/* An empty one is a flag, or else the marker that ends the features, under any number. */
	bool is_flag = feature == PM_FEATURE_BRANCH_STACK || feature == PM_FEATURE_STAT;
	if (feature >= PM_FEATURE_COUNT || (!size && !is_flag))
		return NULL;
	return add_feature(header, (unsigned)feature, pm_cursor_bytes(body, size), size);
}

static struct pm_error *apply_id_index(struct pm_header *header, struct pm_cursor *body)
{
	uint64_t count = pm_cursor_u64(body);
	struct pm_cursor entries =
		pm_cursor_slice(body, pm_saturating_multiply(count, ID_INDEX_ENTRY_SIZE));
	/* Guests' machines and virtual CPUs are a second array, which older writers leave out. */
	bool has_guests = pm_cursor_left(body) / ID_INDEX_GUEST_SIZE >= count;
	while (pm_cursor_left(&entries)) {
		struct pm_id_entry *entry;
		PM_TRY(pm_header_add_id(header, pm_cursor_u64(&entries), &entry));
		pm_cursor_skip(&entries, 8);
		entry->cpu = (int32_t)pm_cursor_u64(&entries);
		entry->tid = (int32_t)pm_cursor_u64(&entries);
		if (has_guests) {
			entry->machine_pid = (uint32_t)pm_cursor_u64(body);
			entry->vcpu = (int32_t)pm_cursor_u64(body);
		}
	}
	return NULL;
}

static struct pm_error *apply_event_update(struct pm_header *header, struct pm_cursor *body)
{
	uint64_t kind = pm_cursor_u64(body);
	const struct pm_id_entry *entry = pm_header_id(header, pm_cursor_u64(body));
	struct pm_event *event = entry ? entry->event : NULL;
	if (!event && header->events.count == 1)
		event = header->events.items[0];
	size_t size = pm_cursor_left(body);
	if (!event || !size)
		return NULL;
	if (kind == UPDATE_NAME)
		return pm_header_name_event(header, event, pm_cursor_bytes(body, size), size,
					    PM_NAME_FROM_UPDATE);
	if (kind == UPDATE_UNIT) {
		const char *unit = pm_arena_copy(&header->arena, pm_cursor_bytes(body, size), size);
		PM_TRY_ALLOC(unit);
		event->unit = unit;
	} else if (kind == UPDATE_SCALE) {
		uint64_t bits = pm_cursor_u64(body);
		memcpy(&event->scale, &bits, sizeof(bits));
	}
	return NULL;
}

static struct pm_error *apply_time_conversion(struct pm_header *header, struct pm_cursor *body)
{
	struct pm_time_conversion conversion = { 0 };
	conversion.shift = pm_cursor_u64(body);
	conversion.multiplier = pm_cursor_u64(body);
	conversion.zero_ns = pm_cursor_u64(body);
	if (pm_cursor_left(body) >= 18) {
		conversion.cycles = pm_cursor_u64(body);
		conversion.mask = pm_cursor_u64(body);
		pm_cursor_skip(body, 1); /* whether `zero` is valid */
		conversion.is_short = pm_cursor_u8(body);
	}
	if (!body->overrun)
		header->time_conversion = conversion;
	return NULL;
}

static struct pm_error *apply_aux_info(struct pm_header *header, struct pm_cursor *body)
{
	if (header->aux_info.bytes)
		return NULL;
	size_t size = pm_cursor_left(body);
	PM_TRY_ALLOC(header->aux_info.bytes =
			     pm_arena_copy(&header->arena, pm_cursor_bytes(body, size), size));
	header->aux_info.size = size;
	return NULL;
}

static record_applier *const appliers[PM_RECORD_TYPE_COUNT] = {
	[PM_RECORD_ATTR] = apply_attr,
	[PM_RECORD_EVENT_TYPE] = apply_event_type,
	[PM_RECORD_TRACING_DATA] = apply_tracing_data,
	[PM_RECORD_BUILD_ID] = pm_feature_add_build_id,
	[PM_RECORD_ID_INDEX] = apply_id_index,
	[PM_RECORD_AUXTRACE_INFO] = apply_aux_info,
	[PM_RECORD_EVENT_UPDATE] = apply_event_update,
	[PM_RECORD_TIME_CONV] = apply_time_conversion,
	[PM_RECORD_FEATURE] = apply_feature,
};

bool pm_header_takes_record(uint32_t type)
{
	return type < PM_COUNTOF(appliers) && appliers[type];
}

struct pm_error *pm_header_apply_record(struct pm_header *header, const struct pm_record *record)
{
	if (record->type == PM_RECORD_TRACING_DATA && record->payload_size)
		return add_feature(header, PM_FEATURE_TRACING_DATA, record->bytes + record->size,
				   record->payload_size);
	struct pm_cursor body = pm_cursor_over(record->bytes, record->size, record->swap);
	/* An entry of the build-id table includes the header of a record. */
	pm_cursor_skip(&body, record->type == PM_RECORD_BUILD_ID ? 0 : PM_RECORD_HEADER_SIZE);
	PM_TRY(appliers[record->type](header, &body));
	if (body.overrun)
		pm_notes_count(header->notes, PM_NOTE_DAMAGE, 1,
			       "skipped {count} %s record{s} too short for the contents",
			       pm_record_type_name(record->type));
	return NULL;
}
