#include "inspect/tracepoints/tracepoints.h"

#include "base/text.h"
#include "inspect/tracepoints/print_format.h"
#include "perfdata/tracing_data.h"

#include <event-parse.h>
#include <pthread.h>

#define MAX_FORMAT_BYTES PM_MIB
#define MAX_ITEMS UINT16_MAX
/* The library checks few bounds, so it reads a copy with room for any offset and item count. */
#define PADDED_SAMPLE_BYTES PM_MIB
/* In that copy, past the end of any sample: the number by which the library finds the format. */
#define NUMBER_OFFSET 65536

struct format {
	struct pm_trace_fields fields;
	bool exists;
	bool is_noted;
	struct tep_event *parsed; /* NULL when the fields are printed by name */
	/* Fields that the format uses as a count or an index, to be checked in each sample. */
	PM_VECTOR(const struct pm_trace_field *) counts;
};

struct pm_tracepoints {
	const struct pm_header *header;
	pm_kernel_function_finder *finder;
	void *finder_context;
	struct pm_map formats; /* by tracepoint id */
	struct pm_arena arena;
	struct pm_buffer text;
	struct tep_handle *library;
	struct trace_seq printed;
	uint8_t *sample;
};

/* libtraceevent's parser keeps its place in globals. Printing touches only the handle. */
static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER;

struct pm_error *pm_tracepoints_new(const struct pm_header *header,
				    pm_kernel_function_finder *finder, void *context,
				    struct pm_tracepoints **out)
{
	PM_TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	**out = (struct pm_tracepoints){ .header = header,
					 .finder = finder,
					 .finder_context = context };
	return NULL;
}

void pm_tracepoints_free(struct pm_tracepoints *tracepoints)
{
	if (!tracepoints)
		return;
	PM_MAP_EACH(entry, &tracepoints->formats) {
		struct format *format = entry->pointer;
		PM_VECTOR_FINI(&format->fields.fields);
		PM_VECTOR_FINI(&format->counts);
	}
	if (tracepoints->library) {
		tep_free(tracepoints->library);
		trace_seq_destroy(&tracepoints->printed);
	}
	pm_map_fini(&tracepoints->formats);
	pm_arena_fini(&tracepoints->arena);
	pm_buffer_fini(&tracepoints->text);
	free(tracepoints->sample);
	free(tracepoints);
}

static char *find_function(void *context, unsigned long long *address, char **module)
{
	struct pm_tracepoints *tracepoints = context;
	uint64_t start_vaddr;
	const char *name = tracepoints->finder(tracepoints->finder_context, *address, &start_vaddr);
	if (name)
		*address = start_vaddr;
	*module = NULL;
	return (char *)name;
}

/** The library reads a string's address in the host's byte order, whatever the file's. */
static uint64_t as_looked_up(const struct pm_tracing_data *data, uint64_t vaddr)
{
	if (!data->cursor.swap)
		return vaddr;
	return data->long_size == 4 ? __builtin_bswap32((uint32_t)vaddr) : __builtin_bswap64(vaddr);
}

/** After the formats and the kernel's symbols come its constant strings: ADDRESS : "TEXT". */
static struct pm_error *register_strings(struct tep_handle *library, struct pm_tracing_data data)
{
	for (struct pm_tracepoint_format format; pm_tracing_data_next(&data, &format);)
		continue;
	pm_cursor_skip(&data.cursor, pm_cursor_u32(&data.cursor));
	struct pm_cursor table = pm_cursor_slice(&data.cursor, pm_cursor_u32(&data.cursor));
	if (!table.size)
		return NULL;
	PM_AUTO_FREE char *text = strndup((const char *)table.data, table.size);
	PM_TRY_ALLOC(text);
	for (char *rest = text; rest;) {
		const char *line = strsep(&rest, "\n");
		uint64_t vaddr;
		pm_text_skip(&line, "0x");
		/* The library looks three bytes back from a string's end, however short it is. */
		if (pm_text_scan_u64(&line, 16, &vaddr) && pm_text_starts_with(line, " : \"") &&
		    strlen(line) >= strlen(" : \"ab\""))
			tep_register_print_string(library, line + strlen(" : "),
						  as_looked_up(&data, vaddr));
	}
	return NULL;
}

static struct pm_error *open_library(struct pm_tracepoints *tracepoints,
				     const struct pm_tracing_data *data)
{
	PM_TRY_ALLOC(tracepoints->sample = calloc(1, PADDED_SAMPLE_BYTES));
	struct tep_handle *library = tracepoints->library = tep_alloc();
	PM_TRY_ALLOC(library);
	trace_seq_init(&tracepoints->printed);
	tep_set_file_bigendian(library, data->is_big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_local_bigendian(library,
				PM_HOST_IS_BIG_ENDIAN ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_long_size(library, data->long_size == 4 ? 4 : 8);
	if (tracepoints->finder)
		PM_TRY_ALLOC(tep_set_function_resolver(library, find_function, tracepoints) == 0);
	return register_strings(library, *data);
}

static uint64_t constant_of(const struct tep_print_arg *argument)
{
	return argument && argument->type == TEP_PRINT_ATOM && argument->atom.atom ?
		       strtoull(argument->atom.atom, NULL, 0) :
		       0;
}

/** Whether @count cannot exceed MAX_ITEMS, given a look at each sample's count fields. */
static bool is_bounded(struct format *format, const struct tep_print_arg *count)
{
	if (!count)
		return false;
	if (count->type == TEP_PRINT_OP && pm_text_equal(count->op.op, "/"))
		return constant_of(count->op.right) && is_bounded(format, count->op.left);
	if (count->type == TEP_PRINT_ATOM)
		return constant_of(count) <= MAX_ITEMS;
	if (count->type != TEP_PRINT_FIELD)
		return count->type == TEP_PRINT_DYNAMIC_ARRAY_LEN;
	const struct pm_trace_field *field =
		pm_trace_fields_find(&format->fields, count->field.name, strlen(count->field.name));
	PM_AUTO(pm_error) error = field ? PM_VECTOR_PUSH(&format->counts, field) : NULL;
	return field && !error;
}

static bool is_data(const struct tep_print_arg *argument)
{
	return argument &&
	       (argument->type == TEP_PRINT_FIELD || argument->type == TEP_PRINT_DYNAMIC_ARRAY);
}

static const struct tep_print_arg *without_casts(const struct tep_print_arg *argument)
{
	while (argument && argument->type == TEP_PRINT_TYPE)
		argument = argument->typecast.item;
	return argument;
}

/** Whether no sample can make the library divide by zero or read far off. */
static bool is_safe(struct format *format, const struct tep_print_arg *argument)
{
	if (!argument)
		return false;
	switch (argument->type) {
	case TEP_PRINT_FLAGS:
		return is_safe(format, argument->flags.field);
	case TEP_PRINT_SYMBOL:
		return is_safe(format, argument->symbol.field);
	case TEP_PRINT_TYPE:
		return is_safe(format, argument->typecast.item);
	case TEP_PRINT_HEX:
	case TEP_PRINT_HEX_STR:
		return is_data(argument->hex.field) && is_bounded(format, argument->hex.size);
	case TEP_PRINT_INT_ARRAY:
		return is_data(argument->int_array.field) &&
		       is_bounded(format, argument->int_array.count) &&
		       constant_of(argument->int_array.el_size) - 1 < 8;
	case TEP_PRINT_OP:
		if (pm_text_equal(argument->op.op, "["))
			return is_data(without_casts(argument->op.left)) &&
			       is_bounded(format, argument->op.right);
		if (strchr("/%", *argument->op.op) && !constant_of(argument->op.right))
			return false;
		if (*argument->op.op == '?' &&
		    (!argument->op.right || argument->op.right->type != TEP_PRINT_OP))
			return false;
		return is_safe(format, argument->op.left) && is_safe(format, argument->op.right);
	default:
		return argument->type != TEP_PRINT_FUNC;
	}
}

static struct pm_error *parse_with_library(struct pm_tracepoints *tracepoints,
					   struct format *format, const char *text)
{
	/* We number formats ourselves, so that a sample cannot name one that is unchecked. */
	struct pm_buffer *renumbered = &tracepoints->text;
	renumbered->size = 0;
	pm_buffer_printf(renumbered,
			 "name: event\nID: %zu\nformat:\n"
			 "\tfield:unsigned short common_type;\toffset:%d;\tsize:2;\tsigned:0;%s",
			 tracepoints->formats.count, NUMBER_OFFSET,
			 strstr(text, "\nformat:\n") + strlen("\nformat:"));
	PM_TRY(pm_buffer_check(renumbered));
	struct tep_event *event = NULL;
	pthread_mutex_lock(&parser_lock);
	enum tep_errno status =
		tep_parse_format(tracepoints->library, &event, pm_buffer_string(renumbered),
				 renumbered->size, "recorded");
	pthread_mutex_unlock(&parser_lock);
	if (status || !event || (event->flags & (int)TEP_EVENT_FL_FAILED))
		return NULL;
	for (const struct tep_print_arg *argument = event->print_fmt.args; argument;
	     argument = argument->next) {
		if (!is_safe(format, argument))
			return NULL;
	}
	format->parsed = event;
	return NULL;
}

static bool has_id(const struct pm_tracepoint_format *format, uint64_t wanted)
{
	char line[40];
	int length = snprintf(line, sizeof(line), "\nID: %llu\n", (unsigned long long)wanted);
	return format->text.size && format->text.size <= MAX_FORMAT_BYTES &&
	       memmem(format->text.bytes, PM_MIN(format->text.size, 512), line, (size_t)length);
}

static struct pm_error *load_format(struct pm_tracepoints *tracepoints, uint64_t id,
				    struct format *format)
{
	const struct pm_bytes *section = &tracepoints->header->features[PM_FEATURE_TRACING_DATA];
	struct pm_tracing_data data;
	struct pm_tracepoint_format found;
	if (!pm_tracing_data_open(section->bytes, section->size, &data))
		return NULL;
	while (!format->exists && pm_tracing_data_next(&data, &found))
		format->exists = has_id(&found, id);
	if (!format->exists)
		return NULL;
	const char *text = pm_arena_copy(&tracepoints->arena, found.text.bytes, found.text.size);
	PM_TRY_ALLOC(text);
	format->fields.swap = data.cursor.swap;
	PM_TRY(pm_trace_fields_parse(&format->fields, text, &tracepoints->arena));
	if (!pm_print_format_is_sound(&format->fields) || tracepoints->formats.count > UINT16_MAX)
		return NULL;
	if (!tracepoints->library)
		PM_TRY(open_library(tracepoints, &data));
	return parse_with_library(tracepoints, format, text);
}

static struct pm_error *format_of(struct pm_tracepoints *tracepoints, const struct pm_event *event,
				  struct format **out)
{
	*out = pm_map_pointer(&tracepoints->formats, event->attr.config);
	if (PM_LIKELY(*out))
		return NULL;
	*out = pm_arena_allocate(&tracepoints->arena, sizeof(**out));
	struct pm_map_entry *entry =
		*out ? pm_map_entry(&tracepoints->formats, event->attr.config) : NULL;
	PM_TRY_ALLOC(entry);
	entry->pointer = *out;
	PM_TRY(load_format(tracepoints, event->attr.config, *out));
	if (!(*out)->exists)
		pm_notes_item(tracepoints->header->notes, PM_NOTE_WARNING,
			      "the recording lacks the format of these tracepoints, so their "
			      "fields are not shown",
			      "%s", event->name);
	return NULL;
}

struct pm_error *pm_tracepoints_fields(struct pm_tracepoints *tracepoints,
				       const struct pm_event *event,
				       const struct pm_trace_fields **out)
{
	struct format *format = NULL;
	if (event->attr.type == PM_EVENT_TRACEPOINT)
		PM_TRY(format_of(tracepoints, event, &format));
	*out = format && format->exists ? &format->fields : NULL;
	return NULL;
}

static bool is_whole(const struct format *format, struct pm_bytes raw)
{
	PM_VECTOR_EACH(field, &format->fields.fields) {
		if (pm_trace_fields_value(&format->fields, field, raw).kind == PM_TRACE_MISSING)
			return false;
	}
	PM_VECTOR_EACH(count, &format->counts) {
		struct pm_trace_value value = pm_trace_fields_value(&format->fields, *count, raw);
		if (value.kind != PM_TRACE_NUMBER || value.number > raw.size)
			return false;
	}
	return true;
}

/** False when the library gives up, which it may do on one sample and not the next. */
static bool print_with_library(struct pm_tracepoints *tracepoints, const struct format *format,
			       struct pm_bytes raw)
{
	uint16_t number = (uint16_t)format->parsed->id;
	number = format->fields.swap ? __builtin_bswap16(number) : number;
	memcpy(tracepoints->sample, raw.bytes, raw.size);
	memcpy(tracepoints->sample + NUMBER_OFFSET, &number, sizeof(number));
	struct tep_record record = { .data = tracepoints->sample, .size = (int)raw.size };
	trace_seq_reset(&tracepoints->printed);
	tep_print_event(tracepoints->library, &tracepoints->printed, &record, "%s", TEP_PRINT_INFO);
	memset(tracepoints->sample, 0, raw.size);
	bool failed = format->parsed->flags & (int)TEP_EVENT_FL_FAILED;
	format->parsed->flags &= ~(int)TEP_EVENT_FL_FAILED;
	if (failed || tracepoints->printed.state != TRACE_SEQ__GOOD)
		return false;
	pm_buffer_bytes(&tracepoints->text, tracepoints->printed.buffer, tracepoints->printed.len);
	return true;
}

struct pm_error *pm_tracepoints_put(struct pm_tracepoints *tracepoints,
				    const struct pm_event *event, struct pm_bytes raw,
				    struct pm_buffer *out)
{
	if (event->attr.type != PM_EVENT_TRACEPOINT || !raw.size)
		return NULL;
	struct format *format;
	PM_TRY(format_of(tracepoints, event, &format));
	struct pm_buffer *text = &tracepoints->text;
	text->size = 0;
	if (format->exists && !format->parsed && !format->is_noted)
		pm_notes_item(
			tracepoints->header->notes, PM_NOTE_WARNING,
			"fields are shown by name where libtraceevent cannot follow the format",
			"%s", event->name);
	format->is_noted = true;
	if (!format->parsed || !is_whole(format, raw) ||
	    !print_with_library(tracepoints, format, raw))
		pm_trace_fields_put(&format->fields, raw, text);
	while (text->size && (text->data[text->size - 1] == '\n' || !text->data[text->size - 1]))
		text->size--;
	pm_text_put_printable(out, pm_buffer_string(text));
	return pm_buffer_check(text);
}
