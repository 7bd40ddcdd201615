#include "perfdata/record.h"

static const char *const type_names[PM_RECORD_TYPE_COUNT] = {
#define NAMED(type) [PM_RECORD_##type] = #type
	NAMED(MMAP),
	NAMED(LOST),
	NAMED(COMM),
	NAMED(EXIT),
	NAMED(THROTTLE),
	NAMED(UNTHROTTLE),
	NAMED(FORK),
	NAMED(READ),
	NAMED(SAMPLE),
	NAMED(MMAP2),
	NAMED(AUX),
	NAMED(ITRACE_START),
	NAMED(LOST_SAMPLES),
	NAMED(SWITCH),
	NAMED(SWITCH_CPU_WIDE),
	NAMED(NAMESPACES),
	NAMED(KSYMBOL),
	NAMED(BPF_EVENT),
	NAMED(CGROUP),
	NAMED(TEXT_POKE),
	NAMED(AUX_OUTPUT_HW_ID),
	NAMED(CALLCHAIN_DEFERRED),
	NAMED(ATTR),
	NAMED(EVENT_TYPE),
	NAMED(TRACING_DATA),
	NAMED(BUILD_ID),
	NAMED(FINISHED_ROUND),
	NAMED(ID_INDEX),
	NAMED(AUXTRACE_INFO),
	NAMED(AUXTRACE),
	NAMED(AUXTRACE_ERROR),
	NAMED(THREAD_MAP),
	NAMED(CPU_MAP),
	NAMED(STAT_CONFIG),
	NAMED(STAT),
	NAMED(STAT_ROUND),
	NAMED(EVENT_UPDATE),
	NAMED(TIME_CONV),
	NAMED(FEATURE),
	NAMED(COMPRESSED),
	NAMED(FINISHED_INIT),
	NAMED(COMPRESSED2),
	NAMED(BPF_METADATA),
	NAMED(SCHEDSTAT_CPU),
	NAMED(SCHEDSTAT_DOMAIN),
#undef NAMED
};

const char *pm_record_type_name(uint32_t type)
{
	return type < PM_COUNTOF(type_names) ? type_names[type] : NULL;
}

/**
 * Some kernels add the trailer's size to these three records once for each listening event, so
 * that they end in garbage. Returns the size of their body, or 0 for other records.
 */
static size_t body_size_if_oversized(const struct pm_record *record)
{
	struct pm_cursor body = pm_record_body(record);
	if (record->type == PM_RECORD_KSYMBOL) {
		pm_cursor_skip(&body, 16);
		pm_cursor_string(&body);
	} else if (record->type == PM_RECORD_BPF_EVENT) {
		pm_cursor_skip(&body, 16);
	} else if (record->type == PM_RECORD_TEXT_POKE) {
		pm_cursor_skip(&body, 8);
		size_t old_length = pm_cursor_u16(&body);
		pm_cursor_skip(&body, old_length + pm_cursor_u16(&body));
	}
	return body.overrun ? 0 : PM_ALIGN_UP(body.position, 8);
}

size_t pm_record_trailer_end(const struct pm_record *record, size_t trailer_size)
{
	size_t body_size = body_size_if_oversized(record);
	size_t end = PM_RECORD_HEADER_SIZE + body_size + trailer_size;
	return body_size && end < record->size ? end : record->size;
}

static uint64_t word_if(struct pm_cursor *cursor, const struct pm_event *event,
			enum pm_sample_field field)
{
	return pm_event_samples(event, field) ? pm_cursor_u64(cursor) : 0;
}

struct pm_record_id pm_record_id(const struct pm_record *record)
{
	const struct pm_record_id nobody = { .pid = -1, .tid = -1, .cpu = -1 };
	const struct pm_event *event = record->event;
	bool is_sample = record->type == PM_RECORD_SAMPLE;
	if (!event || (!is_sample && !event->trailer_size))
		return nobody;
	struct pm_record_id who = nobody;
	struct pm_cursor cursor = pm_record_body(record);
	if (is_sample) {
		who.id = word_if(&cursor, event, PM_SAMPLE_IDENTIFIER);
		word_if(&cursor, event, PM_SAMPLE_IP);
	} else {
		size_t end = pm_record_trailer_end(record, event->trailer_size);
		pm_cursor_skip(&cursor, end - event->trailer_size - PM_RECORD_HEADER_SIZE);
	}
	if (pm_event_samples(event, PM_SAMPLE_TID)) {
		who.pid = (int32_t)pm_cursor_u32(&cursor);
		who.tid = (int32_t)pm_cursor_u32(&cursor);
	}
	who.time_ns = word_if(&cursor, event, PM_SAMPLE_TIME);
	if (is_sample)
		word_if(&cursor, event, PM_SAMPLE_ADDR);
	if (pm_event_samples(event, PM_SAMPLE_ID))
		who.id = pm_cursor_u64(&cursor);
	who.stream_id = word_if(&cursor, event, PM_SAMPLE_STREAM_ID);
	if (pm_event_samples(event, PM_SAMPLE_CPU)) {
		who.cpu = (int32_t)pm_cursor_u32(&cursor);
		pm_cursor_skip(&cursor, 4);
	}
	if (!is_sample && pm_event_samples(event, PM_SAMPLE_IDENTIFIER))
		who.id = pm_cursor_u64(&cursor);
	return cursor.overrun ? nobody : who;
}

static void decode_file_identity(const struct pm_record *record, struct pm_cursor *body,
				 struct pm_mmap_record *mmap)
{
	if (record->misc & PM_MISC_MMAP_BUILD_ID) {
		const uint8_t *bytes = pm_cursor_bytes(body, 24);
		if (bytes)
			mmap->build_id = pm_build_id_from(bytes + 4, bytes[0]);
		return;
	}
	mmap->device_major = pm_cursor_u32(body);
	mmap->device_minor = pm_cursor_u32(body);
	mmap->inode = pm_cursor_u64(body);
	mmap->inode_generation = pm_cursor_u64(body);
}

bool pm_record_mmap(const struct pm_record *record, struct pm_mmap_record *out)
{
	struct pm_cursor body = pm_record_body(record);
	*out = (struct pm_mmap_record){ .is_executable = !(record->misc & PM_MISC_MMAP_DATA) };
	out->pid = (int32_t)pm_cursor_u32(&body);
	out->tid = (int32_t)pm_cursor_u32(&body);
	out->start_vaddr = pm_cursor_u64(&body);
	out->length = pm_cursor_u64(&body);
	out->file_off = pm_cursor_u64(&body);
	if (record->type == PM_RECORD_MMAP2) {
		decode_file_identity(record, &body, out);
		out->protection = pm_cursor_u32(&body);
		out->flags = pm_cursor_u32(&body);
	}
	out->path = pm_cursor_string(&body);
	return !body.overrun;
}

bool pm_record_comm(const struct pm_record *record, struct pm_comm_record *out)
{
	struct pm_cursor body = pm_record_body(record);
	out->pid = (int32_t)pm_cursor_u32(&body);
	out->tid = (int32_t)pm_cursor_u32(&body);
	out->name = pm_cursor_string(&body);
	return !body.overrun;
}

bool pm_record_task(const struct pm_record *record, struct pm_task_record *out)
{
	struct pm_cursor body = pm_record_body(record);
	out->pid = (int32_t)pm_cursor_u32(&body);
	out->parent_pid = (int32_t)pm_cursor_u32(&body);
	out->tid = (int32_t)pm_cursor_u32(&body);
	out->parent_tid = (int32_t)pm_cursor_u32(&body);
	out->time_ns = pm_cursor_u64(&body);
	return !body.overrun;
}

bool pm_record_ksymbol(const struct pm_record *record, struct pm_ksymbol_record *out)
{
	struct pm_cursor body = pm_record_body(record);
	out->vaddr = pm_cursor_u64(&body);
	out->length = pm_cursor_u32(&body);
	out->kind = pm_cursor_u16(&body);
	out->flags = pm_cursor_u16(&body);
	out->name = pm_cursor_string(&body);
	return !body.overrun;
}

bool pm_record_cgroup(const struct pm_record *record, struct pm_cgroup_record *out)
{
	struct pm_cursor body = pm_record_body(record);
	out->id = pm_cursor_u64(&body);
	out->path = pm_cursor_string(&body);
	return !body.overrun;
}

bool pm_record_lost(const struct pm_record *record, uint64_t *out)
{
	struct pm_cursor body = pm_record_body(record);
	if (record->type == PM_RECORD_LOST)
		pm_cursor_skip(&body, 8);
	*out = pm_cursor_u64(&body);
	return !body.overrun;
}
