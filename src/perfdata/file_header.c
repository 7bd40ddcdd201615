#include "perfdata/file_header.h"

#include "base/file.h"
#include "perfdata/features.h"

#include <inttypes.h>

#define MAGIC_SIZE 8
#define PIPE_HEADER_SIZE 16
#define SMALLEST_FILE_HEADER_SIZE 56
#define FULL_FILE_HEADER_SIZE 104
#define MAX_HEADER_SIZE 4096
#define SECTION_SIZE 16
#define EVENT_TYPE_NAME_SIZE 64
#define MAX_ATTR_SIZE 4096
/* For all of a file's attributes, ids and feature sections together. */
#define MAX_SECTION_BYTES (512 * PM_MIB)
/* A file-layout recording on a pipe is copied to disk up to this size, to reach its features. */
#define MAX_SPOOLED_BYTES (4 * PM_GIB)

struct section {
	uint64_t offset;
	uint64_t size;
};

struct parser {
	struct pm_header *header;
	int fd; /* holds the sections */
	uint64_t file_size;
	uint64_t bytes_loaded;
	uint64_t attr_stride;
	struct section attrs;
	struct section data;
	struct section event_types;
	uint64_t feature_bits[PM_FEATURE_COUNT / 64];
};

bool pm_file_header_has_magic(const uint8_t *bytes, size_t size)
{
	return size >= MAGIC_SIZE && (memcmp(bytes, "PERFILE2", MAGIC_SIZE) == 0 ||
				      memcmp(bytes, "2ELIFREP", MAGIC_SIZE) == 0 ||
				      memcmp(bytes, "PERFFILE", MAGIC_SIZE) == 0);
}

static bool is_big_endian(const uint8_t *head)
{
	if (memcmp(head, "PERFFILE", MAGIC_SIZE) != 0)
		return head[0] == '2';
	/* The first version's magic is the same in both orders, so see which size is sane. */
	return pm_load_u64(head + MAGIC_SIZE, PM_HOST_IS_BIG_ENDIAN) > MAX_HEADER_SIZE;
}

static struct section take_section(struct pm_cursor *cursor)
{
	uint64_t offset = pm_cursor_u64(cursor);
	return (struct section){ offset, pm_cursor_u64(cursor) };
}

static bool has_feature(const struct parser *parser, unsigned feature)
{
	return (parser->feature_bits[feature / 64] >> (feature % 64)) & 1;
}

/** The bitmap is an array of the writer's `long`, whose width shows only when it is big-endian. */
static void take_feature_bits(struct parser *parser, struct pm_cursor *cursor)
{
	uint64_t *bits = parser->feature_bits;
	for (size_t i = 0; i < PM_COUNTOF(parser->feature_bits); i++)
		bits[i] = pm_cursor_u64(cursor);
	bool has_narrow_words =
		parser->header->is_big_endian && !has_feature(parser, PM_FEATURE_HOSTNAME) &&
		(has_feature(parser, 32 + PM_FEATURE_HOSTNAME) || !(uint32_t)bits[0]);
	for (size_t i = 0; has_narrow_words && i < PM_COUNTOF(parser->feature_bits); i++)
		bits[i] = bits[i] << 32 | bits[i] >> 32;
}

/** Reads a section into the header's arena. *out is NULL when the file does not hold all of it. */
static struct pm_error *load(struct parser *parser, struct section section, const uint8_t **out)
{
	*out = NULL;
	if (section.offset > parser->file_size ||
	    section.size > parser->file_size - section.offset ||
	    section.size > MAX_SECTION_BYTES - parser->bytes_loaded)
		return NULL;
	parser->bytes_loaded += section.size;
	uint8_t *bytes = pm_arena_allocate(&parser->header->arena, section.size);
	PM_TRY_ALLOC(bytes);
	size_t got;
	PM_TRY(pm_file_read_at(parser->fd, section.offset, bytes, section.size, &got));
	*out = got == section.size ? bytes : NULL;
	return NULL;
}

static struct pm_error *read_event(struct parser *parser, const uint8_t *entry)
{
	struct pm_header *header = parser->header;
	/* The stride is trusted over the attr's own size, which `perf inject` once left stale. */
	size_t attr_size = parser->attr_stride - SECTION_SIZE;
	struct pm_cursor tail = pm_cursor_over(entry + attr_size, SECTION_SIZE, header->swap);
	struct section section = take_section(&tail);
	struct pm_words ids = { .swap = header->swap };
	PM_TRY(load(parser, section, &ids.bytes));
	if (ids.bytes)
		ids.count = section.size / 8;
	else
		pm_notes_count(header->notes, PM_NOTE_DAMAGE, 1,
			       "the sample ids of {count} event{s} lie outside the file");
	return pm_header_add_event(header, entry, attr_size, &ids);
}

static struct pm_error *read_events(struct parser *parser)
{
	uint64_t stride = parser->attr_stride;
	if (stride < PM_ATTR_FIRST_SIZE + SECTION_SIZE || stride > MAX_ATTR_SIZE ||
	    parser->attrs.size < stride)
		return pm_error_new(PM_ECORRUPT,
				    "its header lists no usable event, so no record can "
				    "be decoded; record it again");
	const uint8_t *entries;
	PM_TRY(load(parser, parser->attrs, &entries));
	if (!entries)
		return pm_error_new(PM_ECORRUPT,
				    "the file ends at byte %" PRIu64 ", before its list of events "
				    "does; copy or record it again",
				    parser->file_size);
	for (uint64_t at = 0; at + stride <= parser->attrs.size; at += stride)
		PM_TRY(read_event(parser, entries + at));
	return NULL;
}

static struct pm_error *read_event_types(struct parser *parser)
{
	const uint8_t *bytes;
	PM_TRY(load(parser, parser->event_types, &bytes));
	struct pm_cursor table =
		pm_cursor_over(bytes, bytes ? parser->event_types.size : 0, parser->header->swap);
	for (size_t i = 0; i < PM_MAX_EVENTS && pm_cursor_left(&table); i++) {
		uint64_t config = pm_cursor_u64(&table);
		const uint8_t *name = pm_cursor_bytes(&table, EVENT_TYPE_NAME_SIZE);
		if (name)
			PM_TRY(pm_header_name_config(parser->header, config, name,
						     EVENT_TYPE_NAME_SIZE));
	}
	return NULL;
}

static struct pm_error *read_features(struct parser *parser)
{
	struct pm_header *header = parser->header;
	struct section entry = { pm_saturating_add(parser->data.offset, parser->data.size),
				 SECTION_SIZE };
	for (unsigned feature = 0; feature < PM_FEATURE_COUNT; feature++) {
		if (!has_feature(parser, feature))
			continue;
		const uint8_t *bytes;
		PM_TRY(load(parser, entry, &bytes));
		entry.offset = pm_saturating_add(entry.offset, SECTION_SIZE);
		struct pm_cursor cursor =
			pm_cursor_over(bytes, bytes ? SECTION_SIZE : 0, header->swap);
		struct section section = take_section(&cursor);
		if (bytes)
			PM_TRY(load(parser, section, &bytes));
		if (bytes)
			PM_TRY(pm_feature_add(header, feature, bytes, section.size));
		else
			pm_notes_count(
				header->notes, PM_NOTE_DAMAGE, 1,
				"the file is cut or damaged: it lacks {count} feature section{s} "
				"(names, build ids, machine facts)");
	}
	return NULL;
}

static bool starts_run_of_records(struct pm_cursor cursor)
{
	enum { CONVINCING = 4 };
	for (int seen = 0; seen < CONVINCING && (seen == 0 || pm_cursor_left(&cursor)); seen++) {
		uint32_t type = pm_cursor_u32(&cursor);
		pm_cursor_skip(&cursor, 2);
		uint16_t size = pm_cursor_u16(&cursor);
		if (!pm_record_type_name(type) || size < PM_RECORD_HEADER_SIZE || size % 4)
			return false;
		pm_cursor_skip(&cursor, size - PM_RECORD_HEADER_SIZE);
	}
	return !cursor.overrun;
}

/** `perf inject` from a pipe to a file wrote its attrs over the first records. */
static struct pm_error *skip_overwritten_records(struct parser *parser)
{
	struct pm_header *header = parser->header;
	uint64_t attrs_end = parser->attrs.offset + parser->attrs.size;
	uint64_t data_end = pm_saturating_add(parser->data.offset, parser->data.size);
	if (attrs_end <= parser->data.offset || attrs_end >= data_end)
		return NULL;
	struct section window = { attrs_end, PM_MIN(data_end - attrs_end, 512 * PM_KIB) };
	const uint8_t *bytes;
	PM_TRY(load(parser, window, &bytes));
	for (size_t at = 0; bytes && at < window.size; at += 4) {
		if (!starts_run_of_records(
			    pm_cursor_over(bytes + at, window.size - at, header->swap)))
			continue;
		header->data_offset = attrs_end + at;
		header->data_size = data_end - header->data_offset;
		pm_notes_count(header->notes, PM_NOTE_DAMAGE,
			       header->data_offset - parser->data.offset,
			       "skipped the first {count} bytes of records, which `perf inject` "
			       "overwrote");
		break;
	}
	return NULL;
}

/** A recording that has no records has a data size of 0 too, but its feature table follows. */
static struct pm_error *check_unfinished(struct parser *parser)
{
	struct pm_header *header = parser->header;
	if (parser->data.size)
		return NULL;
	const uint8_t *entry;
	PM_TRY(load(parser, (struct section){ parser->data.offset, SECTION_SIZE }, &entry));
	uint64_t first_word = entry ? pm_load_u64(entry, header->swap) : 0;
	if (first_word > parser->data.offset && first_word <= parser->file_size)
		return NULL;
	header->is_unfinished = true;
	header->data_size = UINT64_MAX;
	bool has_features = entry && pm_load_u32(entry, header->swap) == PM_RECORD_FEATURE;
	pm_notes_add(header->notes, PM_NOTE_DAMAGE,
		     "the recorder was killed or is still running: read every whole record%s",
		     has_features ? "" :
				    ", but the file has no build ids (stop perf with SIGINT to get "
				    "them)");
	return NULL;
}

static struct pm_error *read_sections(struct parser *parser)
{
	PM_TRY(read_events(parser));
	PM_TRY(read_event_types(parser));
	PM_TRY(skip_overwritten_records(parser));
	return check_unfinished(parser);
}

/** Reads what precedes the records from a pipe, and does without the features at its far end. */
static struct pm_error *read_streaming(struct parser *parser, struct pm_input *input)
{
	PM_AUTO_CLOSE int scratch = -1;
	PM_TRY(pm_file_open_temporary(&scratch));
	PM_AUTO_FREE uint8_t *bytes = malloc(parser->data.offset + 1);
	PM_TRY_ALLOC(bytes);
	size_t size;
	PM_TRY(pm_input_read(input, bytes, parser->data.offset, &size));
	PM_TRY(pm_file_write(scratch, bytes, size));
	parser->fd = scratch;
	parser->file_size = size;
	if (parser->data.size)
		pm_notes_add(
			parser->header->notes, PM_NOTE_WARNING,
			"a file this large on a pipe is read without the build ids at its end; "
			"name the file itself, or record with -o -");
	return read_sections(parser);
}

static struct pm_error *read_file_layout(struct pm_input *input, struct pm_header *header,
					 struct pm_cursor *cursor)
{
	struct parser parser = { .header = header, .attr_stride = pm_cursor_u64(cursor) };
	parser.attrs = take_section(cursor);
	parser.data = take_section(cursor);
	parser.event_types = take_section(cursor);
	take_feature_bits(&parser, cursor);
	header->data_offset = parser.data.offset;
	header->data_size = parser.data.size;
	if (parser.data.offset < SMALLEST_FILE_HEADER_SIZE)
		return pm_error_new(PM_ECORRUPT,
				    "its header says that the records start inside it; "
				    "copy or record it again");
	bool attrs_come_first =
		parser.data.offset <= MAX_SECTION_BYTES &&
		pm_saturating_add(parser.attrs.offset, parser.attrs.size) <= parser.data.offset;
	bool is_on_pipe = !input->is_seekable && !input->source;
	if (is_on_pipe && attrs_come_first && parser.data.size > MAX_SPOOLED_BYTES)
		return read_streaming(&parser, input);
	PM_TRY(pm_input_make_seekable(input));
	parser.fd = input->fd;
	parser.file_size = input->size;
	PM_TRY(read_sections(&parser));
	if (header->data_offset > input->size)
		return pm_error_new(PM_ECORRUPT,
				    "the file ends at byte %" PRIu64 ", before its records start; "
				    "copy or record it again",
				    input->size);
	input->position = header->data_offset;
	return header->is_unfinished ? NULL : read_features(&parser);
}

struct pm_error *pm_file_header_read(struct pm_input *input, struct pm_header *header)
{
	if (!pm_file_header_has_magic(input->head, input->head_size))
		return pm_error_new(PM_ECORRUPT, "not a perf.data recording");
	header->is_big_endian = is_big_endian(input->head);
	header->swap = header->is_big_endian != PM_HOST_IS_BIG_ENDIAN;
	uint64_t size = pm_load_u64(input->head + MAGIC_SIZE, header->swap);
	if (input->head_size < PIPE_HEADER_SIZE ||
	    (size <= MAX_HEADER_SIZE && input->head_size < size))
		return pm_error_new(PM_ECORRUPT,
				    "the file ends inside its header; copy or record it again");
	if (size == PIPE_HEADER_SIZE) {
		uint8_t skipped[PIPE_HEADER_SIZE];
		size_t got;
		header->layout = PM_LAYOUT_PIPE;
		header->data_offset = PIPE_HEADER_SIZE;
		header->data_size = UINT64_MAX;
		return pm_input_read(input, skipped, sizeof(skipped), &got);
	}
	if (size < SMALLEST_FILE_HEADER_SIZE || size > MAX_HEADER_SIZE)
		return pm_error_new(PM_ECORRUPT,
				    "its header claims %" PRIu64 " bytes, which no perf writes; "
				    "copy or record it again",
				    size);
	/* Older headers are shorter, and reading past their end gives the zeros that they mean. */
	struct pm_cursor cursor =
		pm_cursor_over(input->head, PM_MIN(size, FULL_FILE_HEADER_SIZE), header->swap);
	pm_cursor_skip(&cursor, PIPE_HEADER_SIZE);
	return read_file_layout(input, header, &cursor);
}
