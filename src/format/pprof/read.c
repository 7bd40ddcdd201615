#include "format/pprof/read.h"

#include "base/expand.h"
#include "base/map.h"
#include "base/remarks.h"
#include "base/text.h"
#include "format/pprof/fields.h"
#include "format/protobuf.h"
#include "profile/select.h"

#include <isa-l/igzip_lib.h>

#define PROFILE_LAST_FIELD 15
#define INNER_LAST_FIELD 11
#define EVENT_COMMENT "event: "
#define MAX_STRINGS (1 << 26)
#define MAX_SAMPLE_TYPES 32768
#define PEEK_BYTES 4096
#define MAX_BYTES (2 * PM_GIB) /* protobuf's own limit */

struct sample_type {
	const char *name;
	const char *unit;
};

/** Where an event's two counts are among the values of a sample. */
struct columns {
	uint32_t event;
	size_t samples;
	size_t periods;
	bool has_negatives;
};

struct mapping {
	uint32_t module;
	uint64_t base_vaddr;
};

struct reader {
	struct pm_stack_profile *profile;
	struct pm_buffer bytes;
	const char *fault; /* the first thing found wrong */
	const char *event_name;
	const char *default_type;
	struct sample_type period_type;
	uint64_t period;
	struct pm_arena arena;
	PM_VECTOR(const char *) strings;
	PM_VECTOR(struct sample_type) types;
	PM_VECTOR(struct columns) events;
	PM_VECTOR(struct mapping) mappings;
	/* By id in the file. */
	struct pm_map mapping_indexes;
	struct pm_map functions;
	struct pm_map locations;
	/* Of the item being read. */
	pm_wire_numbers numbers;
	pm_wire_numbers values;
	PM_VECTOR(struct pm_line) lines;
	PM_VECTOR(struct pm_label) labels;
	struct pm_buffer key;
};

static void reader_fini(struct reader *reader)
{
	pm_buffer_fini(&reader->bytes);
	pm_arena_fini(&reader->arena);
	PM_VECTOR_FINI(&reader->strings);
	PM_VECTOR_FINI(&reader->types);
	PM_VECTOR_FINI(&reader->events);
	PM_VECTOR_FINI(&reader->mappings);
	pm_map_fini(&reader->mapping_indexes);
	pm_map_fini(&reader->functions);
	pm_map_fini(&reader->locations);
	PM_VECTOR_FINI(&reader->numbers);
	PM_VECTOR_FINI(&reader->values);
	PM_VECTOR_FINI(&reader->lines);
	PM_VECTOR_FINI(&reader->labels);
	pm_buffer_fini(&reader->key);
}

static bool fits_profile(const struct pm_wire_field *field)
{
	if (field->number == PROFILE_STRING || field->number == PROFILE_COMMENT)
		return field->has_bytes || field->number == PROFILE_COMMENT;
	if (field->number > PROFILE_FUNCTION && field->number != PROFILE_PERIOD_TYPE)
		return !field->has_bytes && field->number <= PROFILE_LAST_FIELD;
	bool has_messages = field->number == PROFILE_SAMPLE || field->number == PROFILE_LOCATION;
	struct pm_cursor message = field->bytes;
	for (struct pm_wire_field inner; pm_wire_next(&message, &inner);) {
		if (inner.number > INNER_LAST_FIELD || (inner.has_bytes && !has_messages))
			return false;
	}
	return field->has_bytes && !message.overrun;
}

static bool is_gzip(const struct pm_input *input)
{
	return memcmp(input->head, "\x1f\x8b", 2) == 0;
}

static struct pm_error *read_uncompressed(struct pm_input *input, struct pm_buffer *out)
{
	if (!is_gzip(input))
		return pm_input_read_rest(input, MAX_BYTES, out);
	PM_SCOPED(pm_buffer) packed = { 0 };
	PM_TRY(pm_input_read_rest(input, MAX_BYTES, &packed));
	/* Real profiles shrink about tenfold, and one of endless recursion a hundredfold. */
	const struct pm_expand_limits limits = { .max_bytes = MAX_BYTES,
						 .max_ratio = 400,
						 .any_ratio_bytes = 32 * PM_MIB };
	return pm_expand(packed.data, packed.size, &limits, out);
}

bool pm_pprof_recognizes(const struct pm_input *input)
{
	struct pm_cursor cursor = pm_cursor_little_endian(input->head, input->head_size);
	uint8_t start[PEEK_BYTES];
	if (is_gzip(input)) {
		/* Unlike zlib, ISA-L allocates nothing, so the answer never depends on memory. */
		struct inflate_state gzip;
		isal_inflate_init(&gzip);
		gzip.crc_flag = ISAL_GZIP;
		gzip.next_in = (uint8_t *)input->head;
		gzip.avail_in = (uint32_t)input->head_size;
		gzip.next_out = start;
		gzip.avail_out = sizeof(start);
		isal_inflate(&gzip);
		cursor = pm_cursor_little_endian(start, sizeof(start) - gzip.avail_out);
	}
	cursor.size = PM_MIN(cursor.size, PEEK_BYTES);
	size_t messages = 0;
	struct pm_wire_field field = { 0 };
	while (pm_wire_next(&cursor, &field)) {
		if (!fits_profile(&field))
			return false;
		messages +=
			field.has_bytes && (field.number != PROFILE_STRING || !field.bytes.size);
	}
	/* The last field may well be cut, but not be one that a profile cannot have. */
	return messages >= (cursor.size == PEEK_BYTES ? 1 : 2) &&
	       field.number <= PROFILE_LAST_FIELD;
}

static void expect(struct reader *reader, bool condition, const char *fault)
{
	if (!condition && !reader->fault)
		reader->fault = fault;
}

static void expect_whole(struct reader *reader, bool is_malformed)
{
	expect(reader, !is_malformed, "a message is cut short or malformed");
}

static struct pm_error *check(const struct reader *reader)
{
	if (!reader->fault)
		return NULL;
	return pm_error_new(PM_ECORRUPT,
			    "the pprof profile is damaged (%s); copy it again, or leave it out",
			    reader->fault);
}

static struct pm_wire_scalars scalars(struct reader *reader, const struct pm_wire_field *field)
{
	struct pm_wire_scalars found = pm_wire_scalars(field->bytes);
	expect_whole(reader, found.is_malformed);
	return found;
}

static const char *text(struct reader *reader, uint64_t index)
{
	expect(reader, index < reader->strings.count, "it refers to a string that it lacks");
	return index < reader->strings.count ? reader->strings.items[index] : "";
}

static struct pm_error *define(struct reader *reader, struct pm_map *ids, uint64_t id,
			       uint64_t value)
{
	expect(reader, id && !pm_map_find(ids, id), "an id is zero or used twice");
	struct pm_map_entry *entry = pm_map_entry(ids, id);
	PM_TRY_ALLOC(entry);
	entry->number = value;
	return NULL;
}

static uint32_t look_up(struct reader *reader, const struct pm_map *ids, uint64_t id)
{
	const struct pm_map_entry *entry = pm_map_find(ids, id);
	expect(reader, entry, "it refers to an id that it lacks");
	return entry ? (uint32_t)entry->number : 0;
}

/** Fields come in any order and refer to each other, so each table takes a pass of its own. */
static struct pm_error *read_all(struct reader *reader, uint64_t number,
				 struct pm_error *(*read)(struct reader *, struct pm_wire_field *))
{
	struct pm_cursor cursor = pm_cursor_little_endian(reader->bytes.data, reader->bytes.size);
	for (struct pm_wire_field field; !reader->fault && pm_wire_next(&cursor, &field);) {
		if (field.number == number)
			PM_TRY(read(reader, &field));
	}
	expect_whole(reader, cursor.overrun);
	return check(reader);
}

static struct pm_error *read_string(struct reader *reader, struct pm_wire_field *field)
{
	expect(reader, reader->strings.count < MAX_STRINGS, "it has too many strings");
	const char *copy = "";
	if (field->bytes.size)
		copy = pm_arena_copy(&reader->arena, field->bytes.data, field->bytes.size);
	PM_TRY_ALLOC(copy);
	return PM_VECTOR_PUSH(&reader->strings, copy);
}

static struct pm_error *read_comments(struct reader *reader, struct pm_wire_field *field)
{
	reader->numbers.count = 0;
	PM_TRY(pm_wire_add_numbers(field, &reader->numbers));
	expect_whole(reader, field->bytes.overrun);
	PM_VECTOR_EACH(index, &reader->numbers) {
		const char *comment = text(reader, *index);
		uint32_t id;
		if (pm_text_skip(&comment, EVENT_COMMENT))
			reader->event_name = comment;
		else
			PM_TRY(pm_interner_add_string(&reader->profile->comments, comment, &id));
	}
	return NULL;
}

static struct pm_error *read_sample_type(struct reader *reader, struct pm_wire_field *field)
{
	struct pm_wire_scalars type = scalars(reader, field);
	expect(reader, reader->types.count < MAX_SAMPLE_TYPES, "it has too many sample types");
	return PM_VECTOR_PUSH(&reader->types,
			      (struct sample_type){ text(reader, type.at[VALUE_TYPE_NAME]),
						    text(reader, type.at[VALUE_TYPE_UNIT]) });
}

static struct pm_error *read_default_type(struct reader *reader, struct pm_wire_field *field)
{
	reader->default_type = text(reader, field->value);
	return NULL;
}

static struct pm_error *read_period_type(struct reader *reader, struct pm_wire_field *field)
{
	struct pm_wire_scalars type = scalars(reader, field);
	reader->period_type = (struct sample_type){ text(reader, type.at[VALUE_TYPE_NAME]),
						    text(reader, type.at[VALUE_TYPE_UNIT]) };
	return NULL;
}

/** As in pprof, the last column is the default unless the file names one. */
static struct pm_error *describe_bare(struct reader *reader, size_t index, uint32_t id)
{
	struct pm_stack_event *event = &reader->profile->events.items[id];
	event->is_bare = true;
	if (reader->types.count > 1)
		event->is_default |= *reader->default_type ?
					     pm_text_equal(reader->types.items[index].name,
							   reader->default_type) :
					     index + 1 == reader->types.count;
	return pm_stack_profile_period(reader->profile, id, reader->period_type.name,
				       reader->period_type.unit, reader->period);
}

/** Whether the two are the same name, but for these endings. */
static bool share_stem(const char *a, const char *a_ending, const char *b, const char *b_ending)
{
	size_t length = strlen(a) - strlen(a_ending);
	return pm_text_ends_with(a, a_ending) && strncmp(a, b, length) == 0 &&
	       pm_text_equal(b + length, b_ending);
}

/** The event whose samples and periods are the types at @index and after it; else *@out is NULL. */
static struct pm_error *find_pair(struct reader *reader, size_t index, const char **out)
{
	const struct sample_type *types = &reader->types.items[index];
	*out = NULL;
	if (index + 1 == reader->types.count || !pm_text_equal(types[0].unit, "count"))
		return NULL;
	if (reader->types.count == 2 && pm_text_equal(types[0].name, "samples"))
		*out = reader->event_name ? reader->event_name : types[1].name;
	else if (share_stem(types[0].name, "_samples", types[1].name, ""))
		*out = types[1].name;
	else if (share_stem(types[0].name, "_sample", types[1].name, "_event"))
		PM_TRY_ALLOC(*out = pm_arena_copy(&reader->arena, types[1].name,
						  strlen(types[1].name) - strlen("_event")));
	return NULL;
}

static struct pm_error *find_events(struct reader *reader)
{
	for (size_t index = 0; index < reader->types.count; index++) {
		const char *paired;
		PM_TRY(find_pair(reader, index, &paired));
		struct columns columns = { .samples = index, .periods = index + (paired != NULL) };
		index = columns.periods;
		const struct sample_type *type = &reader->types.items[index];
		PM_TRY(pm_stack_profile_event(reader->profile, paired ? paired : type->name,
					      type->unit, (uint32_t)reader->events.count,
					      &columns.event));
		if (!paired)
			PM_TRY(describe_bare(reader, index, columns.event));
		PM_TRY(PM_VECTOR_PUSH(&reader->events, columns));
	}
	return NULL;
}

static enum pm_module_kind guess_kind(const char *path, uint64_t start)
{
	if (pm_text_starts_with(path, "[kernel.kallsyms") ||
	    pm_text_starts_with(path, "[guest.kernel"))
		return PM_MODULE_KERNEL;
	if (pm_text_starts_with(path, "[vdso"))
		return PM_MODULE_VDSO;
	if (pm_text_ends_with(path, ".ko") || strstr(path, ".ko."))
		return PM_MODULE_KERNEL_MODULE;
	if (start >= PM_LOWEST_KERNEL_VADDR && !pm_text_equal(path, "[vsyscall]"))
		return path[0] == '[' ? PM_MODULE_KERNEL_MODULE : PM_MODULE_KERNEL_CODE;
	if (!*path || path[0] == '[' || pm_text_starts_with(path, "//anon") ||
	    pm_text_starts_with(path, "/memfd:") || pm_text_ends_with(path, ".map"))
		return PM_MODULE_ANONYMOUS;
	return PM_MODULE_FILE;
}

static struct pm_error *read_mapping(struct reader *reader, struct pm_wire_field *field)
{
	struct pm_wire_scalars given = scalars(reader, field);
	uint64_t start = given.at[MAPPING_START];
	struct pm_module module = { .path = text(reader, given.at[MAPPING_FILE]) };
	module.kind = guess_kind(module.path, start);
	module.is_guest = pm_text_starts_with(module.path, "[guest.");
	if (!pm_build_id_parse(text(reader, given.at[MAPPING_BUILD_ID]), &module.build_id))
		module.build_id = (struct pm_build_id){ 0 };
	module.start_offset = given.at[MAPPING_FILE_OFFSET];
	if (module.kind == PM_MODULE_ANONYMOUS)
		module.start_offset = start;
	else if (module.kind == PM_MODULE_KERNEL && module.start_offset == start)
		module.start_offset = 0; /* perf gives the kernel's address as its offset */
	module.base_vaddr = start - module.start_offset;
	module.end_offset = given.at[MAPPING_LIMIT] - module.base_vaddr;
	struct mapping mapping = { .base_vaddr = module.base_vaddr };
	PM_TRY(pm_stack_profile_module(reader->profile, &module, &mapping.module));
	PM_TRY(define(reader, &reader->mapping_indexes, given.at[MAPPING_ID],
		      reader->mappings.count));
	return PM_VECTOR_PUSH(&reader->mappings, mapping);
}

static struct pm_error *read_function(struct reader *reader, struct pm_wire_field *field)
{
	struct pm_wire_scalars given = scalars(reader, field);
	const char *name = text(reader, given.at[FUNCTION_NAME]);
	const char *system_name = text(reader, given.at[FUNCTION_SYSTEM_NAME]);
	uint32_t id;
	PM_TRY(pm_stack_profile_function(reader->profile, *name ? name : system_name, system_name,
					 text(reader, given.at[FUNCTION_FILE]),
					 (uint32_t)given.at[FUNCTION_START_LINE], &id));
	return define(reader, &reader->functions, given.at[FUNCTION_ID], id);
}

static struct pm_error *read_lines(struct reader *reader, struct pm_cursor location, uint32_t *out)
{
	reader->lines.count = 0;
	for (struct pm_wire_field field; pm_wire_next(&location, &field);) {
		if (field.number != LOCATION_LINE)
			continue;
		struct pm_wire_scalars given = scalars(reader, &field);
		const struct pm_line line = {
			.function = look_up(reader, &reader->functions, given.at[LINE_FUNCTION]),
			.line = (uint32_t)given.at[LINE_NUMBER],
			.column = (uint32_t)given.at[LINE_COLUMN],
		};
		PM_TRY(PM_VECTOR_PUSH(&reader->lines, line));
	}
	PM_TRY(check(reader));
	return pm_stack_profile_line_list(reader->profile, reader->lines.items, reader->lines.count,
					  out);
}

static struct pm_error *add_unmapped(struct reader *reader, struct pm_location location,
				     uint32_t *out)
{
	PM_TRY(pm_stack_profile_module(reader->profile, &pm_unmapped_module, &location.module));
	return pm_stack_profile_location(reader->profile, &location, out);
}

/** If the current location is a marker frame such as "[truncated]", that name; else NULL. */
static const char *remark_of(const struct reader *reader)
{
	if (reader->lines.count != 1)
		return NULL;
	const struct pm_function *function =
		pm_stack_profile_function_at(reader->profile, reader->lines.items[0].function);
	return pm_remark_named(pm_stack_profile_text(reader->profile, function->name));
}

static struct pm_error *read_location(struct reader *reader, struct pm_wire_field *field)
{
	struct pm_wire_scalars given = scalars(reader, field);
	struct pm_location location = { .offset = given.at[LOCATION_ADDRESS] };
	PM_TRY(read_lines(reader, field->bytes, &location.given_lines));
	uint32_t id;
	if (given.at[LOCATION_MAPPING]) {
		uint32_t index =
			look_up(reader, &reader->mapping_indexes, given.at[LOCATION_MAPPING]);
		PM_TRY(check(reader));
		location.module = reader->mappings.items[index].module;
		location.offset -= reader->mappings.items[index].base_vaddr;
		PM_TRY(pm_stack_profile_location(reader->profile, &location, &id));
	} else if (remark_of(reader)) {
		PM_TRY(pm_stack_profile_marker(reader->profile, remark_of(reader), &id));
	} else {
		PM_TRY(add_unmapped(reader, location, &id));
	}
	return define(reader, &reader->locations, given.at[LOCATION_ID], id);
}

static struct pm_error *read_label(struct reader *reader, const struct pm_wire_field *field)
{
	struct pm_stack_profile *profile = reader->profile;
	struct pm_wire_scalars given = scalars(reader, field);
	struct pm_label label = {
		.is_number =
			!given.at[LABEL_TEXT] && (given.at[LABEL_NUMBER] || given.at[LABEL_UNIT]),
		.number = (int64_t)given.at[LABEL_NUMBER],
	};
	PM_TRY(pm_stack_profile_string(profile, text(reader, given.at[LABEL_KEY]), &label.key));
	PM_TRY(pm_stack_profile_string(profile, text(reader, given.at[LABEL_TEXT]), &label.text));
	PM_TRY(pm_stack_profile_string(profile, text(reader, given.at[LABEL_UNIT]), &label.unit));
	return PM_VECTOR_PUSH(&reader->labels, label);
}

static struct pm_error *add_sample(struct reader *reader)
{
	size_t depth = PM_MAX(reader->numbers.count, 1);
	struct pm_stack_key *key = (void *)pm_buffer_room(&reader->key, pm_stack_key_size(depth));
	PM_TRY_ALLOC(key);
	PM_TRY(pm_stack_profile_label_set(reader->profile, reader->labels.items,
					  reader->labels.count, &key->labels));
	if (!reader->numbers.count)
		PM_TRY(add_unmapped(reader, (struct pm_location){ 0 }, &key->locations[0]));
	for (size_t i = 0; i < reader->numbers.count; i++)
		key->locations[i] = look_up(reader, &reader->locations, reader->numbers.items[i]);
	expect(reader, reader->values.count == reader->types.count,
	       "a sample has the wrong number of values");
	PM_TRY(check(reader));
	PM_VECTOR_EACH(columns, &reader->events) {
		const struct pm_stack_count count = { reader->values.items[columns->samples],
						      reader->values.items[columns->periods] };
		columns->has_negatives |= (count.samples | count.period_sum) > INT64_MAX;
		key->event = columns->event;
		if (!columns->has_negatives && (count.samples || count.period_sum))
			PM_TRY(pm_stack_profile_add(reader->profile, key, depth, count));
	}
	return NULL;
}

static struct pm_error *read_sample(struct reader *reader, struct pm_wire_field *sample)
{
	reader->numbers.count = reader->values.count = reader->labels.count = 0;
	for (struct pm_wire_field field; pm_wire_next(&sample->bytes, &field);) {
		if (field.number == SAMPLE_LOCATION)
			PM_TRY(pm_wire_add_numbers(&field, &reader->numbers));
		else if (field.number == SAMPLE_VALUE)
			PM_TRY(pm_wire_add_numbers(&field, &reader->values));
		else if (field.number == SAMPLE_LABEL)
			PM_TRY(read_label(reader, &field));
		expect_whole(reader, field.bytes.overrun);
	}
	expect_whole(reader, sample->bytes.overrun);
	return add_sample(reader);
}

/** pprof takes the first mapping for the program. */
static void credit_program(struct reader *reader)
{
	struct pm_stack_profile *profile = reader->profile;
	if (reader->mappings.count && profile->events.count)
		profile->program_samples.items[reader->mappings.items[0].module] =
			profile->events.items[pm_stack_profile_main_event(profile)].samples;
}

struct pm_error *pm_pprof_read(struct pm_input *input, struct pm_stack_profile *profile,
			       pm_event_ids *negative)
{
	PM_SCOPED(reader) reader = { .profile = profile,
				     .default_type = "",
				     .period_type = { "", "" } };
	PM_TRY(read_uncompressed(input, &reader.bytes));
	PM_TRY(read_all(&reader, PROFILE_STRING, read_string));
	PM_TRY(read_all(&reader, PROFILE_COMMENT, read_comments));
	PM_TRY(read_all(&reader, PROFILE_SAMPLE_TYPE, read_sample_type));
	PM_TRY(read_all(&reader, PROFILE_DEFAULT_TYPE, read_default_type));
	PM_TRY(read_all(&reader, PROFILE_PERIOD_TYPE, read_period_type));
	struct pm_wire_scalars top =
		pm_wire_scalars(pm_cursor_little_endian(reader.bytes.data, reader.bytes.size));
	reader.period = top.at[PROFILE_PERIOD];
	profile->start_wall_ns = top.at[PROFILE_TIME_NS];
	profile->duration_ns = top.at[PROFILE_DURATION_NS];
	PM_TRY(find_events(&reader));
	PM_TRY(read_all(&reader, PROFILE_MAPPING, read_mapping));
	PM_TRY(read_all(&reader, PROFILE_FUNCTION, read_function));
	PM_TRY(read_all(&reader, PROFILE_LOCATION, read_location));
	PM_TRY(read_all(&reader, PROFILE_SAMPLE, read_sample));
	PM_VECTOR_EACH(columns, &reader.events) {
		if (columns->has_negatives)
			PM_TRY(PM_VECTOR_PUSH(negative, columns->event));
	}
	credit_program(&reader);
	return NULL;
}
