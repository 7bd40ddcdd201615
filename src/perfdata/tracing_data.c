#include "perfdata/tracing_data.h"

#include "base/text.h"

#define MAGIC "\x17\x08\x44tracing"

static struct pm_bytes take_blob(struct pm_cursor *cursor)
{
	struct pm_cursor blob = pm_cursor_slice(cursor, pm_cursor_u64(cursor));
	return (struct pm_bytes){ blob.data, blob.size };
}

bool pm_tracing_data_open(const uint8_t *bytes, size_t size, struct pm_tracing_data *out)
{
	*out = (struct pm_tracing_data){ .cursor = pm_cursor_over(bytes, size, false),
					 .system = "ftrace" };
	struct pm_cursor *cursor = &out->cursor;
	const uint8_t *magic = pm_cursor_bytes(cursor, strlen(MAGIC));
	if (!magic || memcmp(magic, MAGIC, strlen(MAGIC)) != 0)
		return false;
	pm_cursor_string(cursor); /* the version */
	out->is_big_endian = pm_cursor_u8(cursor);
	cursor->swap = out->is_big_endian != PM_HOST_IS_BIG_ENDIAN;
	out->long_size = pm_cursor_u8(cursor);
	pm_cursor_skip(cursor, 4); /* the page size */
	pm_cursor_string(cursor);
	take_blob(cursor);
	pm_cursor_string(cursor);
	take_blob(cursor); /* header_event */
	out->formats_left = pm_cursor_u32(cursor);
	return !cursor->overrun;
}

bool pm_tracing_data_next(struct pm_tracing_data *data, struct pm_tracepoint_format *out)
{
	struct pm_cursor *cursor = &data->cursor;
	while (!data->formats_left) {
		if (!data->has_system_count)
			data->systems_left = pm_cursor_u32(cursor);
		data->has_system_count = true;
		if (!data->systems_left || cursor->overrun)
			return false;
		data->systems_left--;
		data->system = pm_cursor_string(cursor);
		data->formats_left = pm_cursor_u32(cursor);
	}
	data->formats_left--;
	*out = (struct pm_tracepoint_format){ data->system, take_blob(cursor) };
	return !cursor->overrun;
}

/** A format starts "name: NAME\nID: NUMBER\n". Appends "SYSTEM:NAME" to @name. */
static bool parse_identity(const struct pm_tracepoint_format *format, struct pm_buffer *name,
			   uint64_t *out_id)
{
	char head[512] = "";
	memcpy(head, format->text.bytes, PM_MIN(format->text.size, sizeof(head) - 1));
	const char *id = strstr(head, "\nID: ");
	if (!pm_text_starts_with(head, "name: ") || !id)
		return false;
	const char *start = head + strlen("name: ");
	pm_buffer_printf(name, "%s:%.*s", format->system, (int)(id - start), start);
	id += strlen("\nID: ");
	return pm_text_scan_u64(&id, 10, out_id);
}

struct pm_error *pm_tracing_data_name_events(struct pm_header *header, struct pm_cursor *section)
{
	struct pm_tracing_data data;
	if (!pm_tracing_data_open(section->data, section->size, &data)) {
		section->overrun = true;
		return NULL;
	}
	for (struct pm_tracepoint_format format; pm_tracing_data_next(&data, &format);) {
		PM_SCOPED(pm_buffer) name = { 0 };
		uint64_t id;
		if (!parse_identity(&format, &name, &id))
			continue;
		PM_TRY(pm_buffer_check(&name));
		PM_VECTOR_EACH(event, &header->events) {
			if ((*event)->attr.type == PM_EVENT_TRACEPOINT &&
			    (*event)->attr.config == id)
				PM_TRY(pm_header_name_event(header, *event, name.data, name.size,
							    PM_NAME_FROM_TRACING_DATA));
		}
	}
	section->overrun = data.cursor.overrun;
	return NULL;
}
