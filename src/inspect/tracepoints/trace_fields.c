#include "inspect/tracepoints/trace_fields.h"

#include "base/text.h"

#include <ctype.h>

#define MAX_FIELDS 1024

static bool is_name_character(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

static bool skip_word(const char **text, const char *word)
{
	*text += strspn(*text, " \t");
	return pm_text_skip(text, word);
}

static bool scan_property(const char **text, const char *key, uint32_t *out)
{
	uint64_t value;
	if (!skip_word(text, key) || !pm_text_scan_u64(text, 10, &value) || value > UINT16_MAX)
		return false;
	*out = (uint32_t)value;
	return skip_word(text, ";");
}

/** Whether the bytes up to @end are words and stars, with brackets that close without nesting. */
static bool is_plain_declaration(const char *text, const char *end)
{
	bool in_brackets = false;
	if (!isalpha((unsigned char)*text) && *text != '_')
		return false;
	for (; text < end; text++) {
		if (*text == (in_brackets ? ']' : '['))
			in_brackets = !in_brackets;
		else if (!is_name_character(*text) &&
			 !strchr(in_brackets ? " +-*/()" : " *", *text))
			return false;
	}
	return !in_brackets;
}

static void classify(struct pm_trace_field *field)
{
	field->is_relative = pm_text_starts_with(field->type, "__rel_loc");
	field->is_dynamic = field->is_relative || pm_text_starts_with(field->type, "__data_loc");
	field->is_pointer = strchr(field->type, '*') != NULL;
	field->is_array |= field->is_dynamic || !field->size;
	field->is_text = field->is_array && !field->is_pointer && strstr(field->type, "char") &&
			 !strstr(field->type, "unsigned");
	field->is_common = pm_text_starts_with(field->name, "common_");
}

/** Parses "TYPE NAME[N]; offset:N; size:N; signed:N;". Leaves the name NULL if it is not that. */
static struct pm_error *parse_field(const char *text, struct pm_arena *arena,
				    struct pm_trace_field *out)
{
	const char *end = text + strcspn(text, ";\n");
	if (*end != ';' || !is_plain_declaration(text, end))
		return NULL;
	const char *name_end = end;
	out->is_array = end[-1] == ']';
	if (out->is_array)
		name_end = memrchr(text, '[', (size_t)(end - text));
	const char *name = name_end;
	while (name > text && is_name_character(name[-1]))
		name--;
	const char *next = end + 1;
	uint32_t is_signed = 0;
	if (name == name_end || name == text || !scan_property(&next, "offset:", &out->offset) ||
	    !scan_property(&next, "size:", &out->size))
		return NULL;
	if (*next != '\n' && (!scan_property(&next, "signed:", &is_signed) || *next != '\n'))
		return NULL;
	out->is_signed = is_signed;
	out->type = pm_arena_copy(arena, text, (size_t)(name - text) - (name[-1] == ' '));
	out->name = pm_arena_copy(arena, name, (size_t)(name_end - name));
	PM_TRY_ALLOC(out->type && out->name);
	classify(out);
	return NULL;
}

struct pm_error *pm_trace_fields_parse(struct pm_trace_fields *fields, const char *text,
				       struct pm_arena *arena)
{
	const char *line = strstr(text, "\nformat:\n");
	fields->is_regular = line != NULL;
	for (line = line ? line + strlen("\nformat:") : text; (line = strchr(line, '\n'));) {
		line++;
		if (*line == '\n')
			continue;
		if (skip_word(&line, "print fmt: ")) {
			fields->print_format = line;
			break;
		}
		struct pm_trace_field field = { 0 };
		if (skip_word(&line, "field:") && fields->fields.count < MAX_FIELDS)
			PM_TRY(parse_field(line, arena, &field));
		if (field.name)
			PM_TRY(PM_VECTOR_PUSH(&fields->fields, field));
		else
			fields->is_regular = false;
	}
	return NULL;
}

const struct pm_trace_field *pm_trace_fields_find(const struct pm_trace_fields *fields,
						  const char *name, size_t length)
{
	PM_VECTOR_EACH(field, &fields->fields) {
		if (strlen(field->name) == length && memcmp(field->name, name, length) == 0)
			return field;
	}
	return NULL;
}

static uint64_t read_number(struct pm_cursor *cursor, bool is_signed)
{
	uint64_t value = cursor->size == 1 ? pm_cursor_u8(cursor) :
			 cursor->size == 2 ? pm_cursor_u16(cursor) :
			 cursor->size == 4 ? pm_cursor_u32(cursor) :
					     pm_cursor_u64(cursor);
	uint64_t sign = is_signed ? UINT64_C(1) << (8 * cursor->size - 1) : 0;
	return (value ^ sign) - sign;
}

static struct pm_cursor slice_at(struct pm_bytes raw, bool swap, size_t offset, size_t size)
{
	struct pm_cursor whole = pm_cursor_over(raw.bytes, raw.size, swap);
	pm_cursor_skip(&whole, offset);
	return pm_cursor_slice(&whole, size);
}

struct pm_trace_value pm_trace_fields_value(const struct pm_trace_fields *fields,
					    const struct pm_trace_field *field, struct pm_bytes raw)
{
	/* A field without a size takes the rest of the sample. */
	size_t size = field->size ? field->size : raw.size - PM_MIN(field->offset, raw.size);
	struct pm_cursor data = slice_at(raw, fields->swap, field->offset, size);
	if (field->is_dynamic) {
		uint32_t place = pm_cursor_u32(&data);
		size_t base = field->is_relative ? field->offset + field->size : 0;
		if (!data.overrun)
			data = slice_at(raw, fields->swap, base + (place & UINT16_MAX),
					place >> 16);
	}
	if (data.overrun || !data.data)
		return (struct pm_trace_value){ .kind = PM_TRACE_MISSING };
	struct pm_trace_value value = { .kind = PM_TRACE_BYTES, .bytes = { data.data, data.size } };
	if (field->is_text) {
		value.kind = PM_TRACE_TEXT;
		value.bytes.size = strnlen((const char *)data.data, data.size);
	} else if (!field->is_array && (size == 1 || size == 2 || size == 4 || size == 8)) {
		value.kind = PM_TRACE_NUMBER;
		value.number = read_number(&data, field->is_signed);
	}
	return value;
}

struct pm_trace_value pm_trace_fields_lookup(const struct pm_trace_fields *fields, const char *name,
					     struct pm_bytes raw)
{
	const struct pm_trace_field *field =
		fields ? pm_trace_fields_find(fields, name, strlen(name)) : NULL;
	return field ? pm_trace_fields_value(fields, field, raw) :
		       (struct pm_trace_value){ PM_TRACE_MISSING };
}

static void put_value(const struct pm_trace_field *field, const struct pm_trace_value *value,
		      struct pm_buffer *out)
{
	switch (value->kind) {
	case PM_TRACE_MISSING:
		pm_buffer_char(out, '?');
		break;
	case PM_TRACE_NUMBER:
		pm_buffer_printf(out,
				 field->is_pointer ? "0x%llx" :
				 field->is_signed  ? "%lld" :
						     "%llu",
				 (unsigned long long)value->number);
		break;
	case PM_TRACE_TEXT:
		pm_buffer_bytes(out, value->bytes.bytes, value->bytes.size);
		break;
	case PM_TRACE_BYTES:
		pm_buffer_text(out, "ARRAY[");
		for (size_t i = 0; i < value->bytes.size; i++) {
			pm_buffer_text(out, i ? ", " : "");
			pm_buffer_hex(out, value->bytes.bytes[i], 2, '0');
		}
		pm_buffer_char(out, ']');
		break;
	}
}

void pm_trace_fields_put(const struct pm_trace_fields *fields, struct pm_bytes raw,
			 struct pm_buffer *out)
{
	const char *separator = "";
	PM_VECTOR_EACH(field, &fields->fields) {
		if (field->is_common)
			continue;
		struct pm_trace_value value = pm_trace_fields_value(fields, field, raw);
		pm_buffer_printf(out, "%s%s=", separator, field->name);
		put_value(field, &value, out);
		separator = " ";
	}
}
