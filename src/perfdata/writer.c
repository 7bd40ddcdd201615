#include "perfdata/writer.h"

#include "perfdata/sections.h"

#include <unistd.h>
#include <zstd.h>

#define MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" */
#define FILE_HEADER_SIZE 104
#define PIPE_HEADER_SIZE 16
#define SECTION_SIZE 16
#define ATTR_SIZE_AT 4
#define FLUSH_BYTES (128 * PM_KIB)
#define COMPRESSED_PAYLOAD_MAX (UINT16_MAX - 2 * PM_RECORD_HEADER_SIZE)
/*
 * perf decodes each compressed record into a buffer of the size that the file names, so no record
 * may expand to more: the stream is flushed after each piece of input.
 */
#define COMPRESSION_PIECE_BYTES (256 * PM_KIB)
#define DECODER_BUFFER_BYTES (2 * COMPRESSION_PIECE_BYTES)
#define CUT_POINT_COUNT 1024

struct event {
	const uint8_t *attr;
	size_t attr_size;
	const uint64_t *ids;
	size_t id_count;
};

struct feature {
	struct pm_bytes content;
	bool is_sent; /* down the pipe */
};

struct pm_writer {
	struct pm_output *output;
	bool is_pipe;
	bool outlasts_a_kill;
	struct pm_packer pending; /* bytes that belong at `written` */
	uint64_t written;
	bool has_begun;
	bool has_news; /* events or features that a pipe has yet to get */

	PM_VECTOR(struct event) events;
	size_t events_written;
	size_t attr_size;
	uint64_t attrs_offset;
	uint64_t data_offset;
	struct feature features[PM_FEATURE_COUNT];

	ZSTD_CCtx *compressor;
	struct pm_buffer uncompressed;

	/* The latest offsets at which the data could end, as a ring. */
	uint64_t cut_points[CUT_POINT_COUNT];
	size_t cut_count;
	struct pm_arena arena;
};

static struct pm_error *start_compressing(struct pm_writer *writer, int level)
{
	PM_TRY_ALLOC(writer->compressor = ZSTD_createCCtx());
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, level);
	PM_SCOPED(pm_packer) section = { .swap = writer->pending.swap };
	/* Version, kind (zstd), level, ratio (not known), buffer size. */
	const uint32_t fields[] = { 0, 1, (uint32_t)level, 0, DECODER_BUFFER_BYTES };
	for (size_t i = 0; i < PM_COUNTOF(fields); i++)
		pm_pack_u32(&section, fields[i]);
	PM_TRY(pm_buffer_check(&section.bytes));
	return pm_writer_set_feature(writer, PM_FEATURE_COMPRESSED, section.bytes.data,
				     section.bytes.size);
}

struct pm_error *pm_writer_new(struct pm_output *output, const struct pm_writer_options *options,
			       struct pm_writer **out)
{
	PM_AUTO(pm_writer) writer = calloc(1, sizeof(*writer));
	PM_TRY_ALLOC(writer);
	writer->output = output;
	writer->is_pipe = options->as_pipe || !pm_output_is_seekable(output);
	writer->outlasts_a_kill = options->outlasts_a_kill;
	writer->pending.swap = options->swap;
	writer->attr_size = PM_ATTR_FIRST_SIZE;
	if (options->zstd_level)
		PM_TRY(start_compressing(writer, options->zstd_level));
	*out = PM_MOVE(writer);
	return NULL;
}

struct pm_error *pm_writer_compress(struct pm_writer *writer, int zstd_level)
{
	return writer->compressor || writer->is_pipe ? NULL : start_compressing(writer, zstd_level);
}

void pm_writer_free(struct pm_writer *writer)
{
	if (!writer)
		return;
	ZSTD_freeCCtx(writer->compressor);
	pm_buffer_fini(&writer->uncompressed);
	pm_packer_fini(&writer->pending);
	PM_VECTOR_FINI(&writer->events);
	pm_arena_fini(&writer->arena);
	free(writer);
}

bool pm_writer_is_pipe(const struct pm_writer *writer)
{
	return writer->is_pipe;
}

uint64_t pm_writer_size(const struct pm_writer *writer)
{
	return writer->written;
}

struct pm_error *pm_writer_add_event(struct pm_writer *writer, const void *attr, size_t attr_size,
				     const uint64_t *ids, size_t id_count)
{
	if (attr_size < PM_ATTR_FIRST_SIZE || attr_size > UINT16_MAX / 2)
		return pm_error_new(PM_ECORRUPT, "an event's attributes cannot have %zu bytes",
				    attr_size);
	struct event event = { pm_arena_copy(&writer->arena, attr, attr_size), attr_size,
			       pm_arena_copy(&writer->arena, ids, id_count * sizeof(*ids)),
			       id_count };
	PM_TRY_ALLOC(event.attr && event.ids);
	writer->attr_size = PM_MAX(writer->attr_size, PM_ALIGN_UP(attr_size, 8));
	writer->has_news = true;
	return PM_VECTOR_PUSH(&writer->events, event);
}

struct pm_error *pm_writer_set_feature(struct pm_writer *writer, unsigned feature,
				       const void *bytes, size_t size)
{
	if (feature >= PM_FEATURE_COUNT)
		return pm_error_new(PM_EUSAGE, "there is no feature section %u", feature);
	const uint8_t *copy = pm_arena_copy(&writer->arena, bytes, size);
	PM_TRY_ALLOC(copy);
	writer->features[feature] = (struct feature){ .content = { copy, size } };
	writer->has_news = true;
	return NULL;
}

static uint64_t position(const struct pm_writer *writer)
{
	return writer->written + writer->pending.bytes.size;
}

static struct pm_error *write_pending(struct pm_writer *writer)
{
	struct pm_buffer *bytes = &writer->pending.bytes;
	PM_TRY(pm_buffer_check(bytes));
	if (writer->is_pipe)
		PM_TRY(pm_output_write(writer->output, bytes->data, bytes->size));
	else
		PM_TRY(pm_output_write_at(writer->output, writer->written, bytes->data,
					  bytes->size));
	writer->written += bytes->size;
	bytes->size = 0;
	return NULL;
}

/** Every attr gets the size of the largest, and says so: perf finds the ids by that field. */
static void pack_attr(struct pm_writer *writer, const struct event *event)
{
	struct pm_packer *pending = &writer->pending;
	const size_t rest_at = ATTR_SIZE_AT + sizeof(uint32_t);
	pm_buffer_bytes(&pending->bytes, event->attr, ATTR_SIZE_AT);
	pm_pack_u32(pending, (uint32_t)writer->attr_size);
	pm_buffer_bytes(&pending->bytes, event->attr + rest_at, event->attr_size - rest_at);
	pm_buffer_fill(&pending->bytes, 0, writer->attr_size - event->attr_size);
}

static void pack_ids(struct pm_writer *writer, const struct event *event)
{
	for (size_t i = 0; i < event->id_count; i++)
		pm_pack_u64(&writer->pending, event->ids[i]);
}

static void pack_attr_section(struct pm_writer *writer)
{
	uint64_t ids_offset = position(writer);
	PM_VECTOR_EACH(event, &writer->events)
		pack_ids(writer, event);
	writer->attrs_offset = position(writer);
	PM_VECTOR_EACH(event, &writer->events) {
		pack_attr(writer, event);
		pm_pack_u64(&writer->pending, ids_offset);
		pm_pack_u64(&writer->pending, event->id_count * sizeof(uint64_t));
		ids_offset += event->id_count * sizeof(uint64_t);
	}
	writer->events_written = writer->events.count;
}

static struct pm_error *pack_attr_record(struct pm_writer *writer, const struct event *event)
{
	size_t start = pm_pack_record_begin(&writer->pending, PM_RECORD_ATTR, 0);
	pack_attr(writer, event);
	pack_ids(writer, event);
	if (pm_pack_record_end(&writer->pending, start))
		return NULL;
	PM_TRY(pm_buffer_check(&writer->pending.bytes));
	return pm_error_new(PM_ELIMIT, "an event has %zu ids, too many for a pipe; write a file",
			    event->id_count);
}

static void pack_tracing_data_record(struct pm_packer *pending, struct pm_bytes content)
{
	size_t padded = PM_ALIGN_UP(content.size, 8);
	size_t start = pm_pack_record_begin(pending, PM_RECORD_TRACING_DATA, 0);
	pm_pack_u32(pending, (uint32_t)padded);
	pm_pack_record_end(pending, start);
	pm_buffer_bytes(&pending->bytes, content.bytes, content.size);
	pm_buffer_fill(&pending->bytes, 0, padded - content.size);
}

static void pack_build_id_records(struct pm_packer *pending, struct pm_bytes content)
{
	struct pm_cursor cursor = pm_cursor_over(content.bytes, content.size, pending->swap);
	while (pm_cursor_left(&cursor)) {
		pm_cursor_skip(&cursor, sizeof(uint32_t));
		uint16_t misc = pm_cursor_u16(&cursor);
		size_t size = (size_t)pm_cursor_u16(&cursor) - PM_RECORD_HEADER_SIZE;
		const uint8_t *body = pm_cursor_bytes(&cursor, size);
		if (!body)
			return;
		size_t start = pm_pack_record_begin(pending, PM_RECORD_BUILD_ID, misc);
		pm_buffer_bytes(&pending->bytes, body, size);
		pm_buffer_fill(&pending->bytes, 0, PM_ALIGN_UP(size, 8) - size);
		pm_pack_record_end(pending, start);
	}
}

static void pack_feature_record(struct pm_packer *pending, unsigned number, struct pm_bytes content)
{
	size_t start = pm_pack_record_begin(pending, PM_RECORD_FEATURE, 0);
	pm_pack_u64(pending, number);
	pm_buffer_bytes(&pending->bytes, content.bytes, content.size);
	pm_pack_record_end(pending, start);
}

static bool take_unsent(struct pm_writer *writer, unsigned number)
{
	struct feature *feature = &writer->features[number];
	bool is_unsent = feature->content.bytes && !feature->is_sent;
	feature->is_sent = true;
	return is_unsent;
}

static struct pm_error *send_news(struct pm_writer *writer)
{
	struct pm_packer *pending = &writer->pending;
	const struct feature *features = writer->features;
	for (; writer->events_written < writer->events.count; writer->events_written++)
		PM_TRY(pack_attr_record(writer, &writer->events.items[writer->events_written]));
	/* We write no end marker: its number differs among perf versions, and each takes the marker
	 * of another for a damaged feature. */
	for (unsigned number = PM_FEATURE_HOSTNAME; number < PM_FEATURE_COUNT; number++) {
		if (take_unsent(writer, number))
			pack_feature_record(pending, number, features[number].content);
	}
	if (take_unsent(writer, PM_FEATURE_TRACING_DATA))
		pack_tracing_data_record(pending, features[PM_FEATURE_TRACING_DATA].content);
	if (take_unsent(writer, PM_FEATURE_BUILD_ID))
		pack_build_id_records(pending, features[PM_FEATURE_BUILD_ID].content);
	writer->has_news = false;
	return NULL;
}

static struct pm_error *write_file_header(struct pm_writer *writer, uint64_t data_size,
					  const uint64_t *bitmap)
{
	uint64_t stride = writer->attr_size + SECTION_SIZE;
	const uint64_t fields[] = {
		MAGIC,
		FILE_HEADER_SIZE,
		stride,
		writer->attrs_offset,
		stride * writer->events.count,
		writer->data_offset,
		data_size,
		0,
		0,
		bitmap[0],
		bitmap[1],
		bitmap[2],
		bitmap[3],
	};
	PM_SCOPED(pm_packer) header = { .swap = writer->pending.swap };
	for (size_t i = 0; i < PM_COUNTOF(fields); i++)
		pm_pack_u64(&header, fields[i]);
	PM_TRY(pm_buffer_check(&header.bytes));
	return pm_output_write_at(writer->output, 0, header.bytes.data, header.bytes.size);
}

/**
 * Until a file is finished its data size is 0, as perf has it, and its records start with the
 * features, as a pipe's do. The final header skips those.
 */
static struct pm_error *begin_unfinished_file(struct pm_writer *writer)
{
	struct pm_packer *pending = &writer->pending;
	PM_TRY(send_news(writer));
	size_t start = pm_pack_record_begin(pending, PM_RECORD_FINISHED_ROUND, 0);
	pm_buffer_fill(&pending->bytes, 0, -position(writer) % 8);
	pm_pack_record_end(pending, start);
	PM_TRY(write_pending(writer));
	PM_TRY(write_file_header(writer, 0, (uint64_t[PM_FEATURE_COUNT / 64]){ 0 }));
	writer->data_offset = position(writer);
	return NULL;
}

/** Puts out whatever must come before the next record. */
static struct pm_error *prepare(struct pm_writer *writer)
{
	if (!writer->has_begun && writer->is_pipe) {
		pm_pack_u64(&writer->pending, MAGIC);
		pm_pack_u64(&writer->pending, PIPE_HEADER_SIZE);
	} else if (!writer->has_begun) {
		pm_buffer_fill(&writer->pending.bytes, 0, FILE_HEADER_SIZE);
		pack_attr_section(writer);
		writer->data_offset = position(writer);
		if (writer->outlasts_a_kill)
			PM_TRY(begin_unfinished_file(writer));
	}
	if (writer->is_pipe && writer->has_news)
		PM_TRY(send_news(writer));
	writer->has_begun = true;
	return NULL;
}

static struct pm_error *compress_piece(struct pm_writer *writer, const uint8_t *bytes, size_t size)
{
	ZSTD_inBuffer input = { bytes, size, 0 };
	for (size_t left = 1; left;) {
		size_t start = pm_pack_record_begin(&writer->pending, PM_RECORD_COMPRESSED, 0);
		uint8_t *room = pm_buffer_room(&writer->pending.bytes, COMPRESSED_PAYLOAD_MAX);
		PM_TRY_ALLOC(room);
		ZSTD_outBuffer payload = { room, COMPRESSED_PAYLOAD_MAX, 0 };
		left = ZSTD_compressStream2(writer->compressor, &payload, &input, ZSTD_e_flush);
		if (ZSTD_isError(left))
			return pm_error_new(PM_ESYSTEM, "zstd: %s", ZSTD_getErrorName(left));
		writer->pending.bytes.size += payload.pos;
		pm_pack_record_end(&writer->pending, start);
	}
	return NULL;
}

static struct pm_error *compress_waiting(struct pm_writer *writer)
{
	struct pm_buffer *waiting = &writer->uncompressed;
	PM_TRY(pm_buffer_check(waiting));
	for (size_t done = 0; done < waiting->size; done += COMPRESSION_PIECE_BYTES)
		PM_TRY(compress_piece(writer, waiting->data + done,
				      PM_MIN(COMPRESSION_PIECE_BYTES, waiting->size - done)));
	waiting->size = 0;
	return NULL;
}

struct pm_error *pm_writer_flush(struct pm_writer *writer)
{
	PM_TRY(prepare(writer));
	PM_TRY(compress_waiting(writer));
	if (!writer->pending.bytes.size)
		return pm_buffer_check(&writer->pending.bytes);
	PM_TRY(write_pending(writer));
	writer->cut_points[writer->cut_count++ % CUT_POINT_COUNT] = writer->written;
	return NULL;
}

static struct pm_error *flush_if_large(struct pm_writer *writer, const struct pm_buffer *buffer)
{
	return buffer->size >= FLUSH_BYTES ? pm_writer_flush(writer) : pm_buffer_check(buffer);
}

struct pm_error *pm_writer_put(struct pm_writer *writer, const void *records, size_t size)
{
	PM_TRY(prepare(writer));
	struct pm_buffer *buffer =
		writer->compressor ? &writer->uncompressed : &writer->pending.bytes;
	pm_buffer_bytes(buffer, records, size);
	return flush_if_large(writer, buffer);
}

struct pm_error *pm_writer_end_round(struct pm_writer *writer)
{
	PM_TRY(prepare(writer));
	PM_TRY(compress_waiting(writer));
	PM_TRY(flush_if_large(writer, &writer->pending.bytes));
	pm_pack_record_end(&writer->pending,
			   pm_pack_record_begin(&writer->pending, PM_RECORD_FINISHED_ROUND, 0));
	return pm_buffer_check(&writer->pending.bytes);
}

static void pack_feature_sections(struct pm_writer *writer, uint64_t *bitmap)
{
	uint64_t offset = position(writer);
	for (unsigned number = 0; number < PM_FEATURE_COUNT; number++)
		offset += writer->features[number].content.bytes ? SECTION_SIZE : 0;
	for (unsigned number = 0; number < PM_FEATURE_COUNT; number++) {
		struct pm_bytes content = writer->features[number].content;
		if (!content.bytes)
			continue;
		bitmap[number / 64] |= UINT64_C(1) << (number % 64);
		pm_pack_u64(&writer->pending, offset);
		pm_pack_u64(&writer->pending, content.size);
		offset += content.size;
	}
	for (unsigned number = 0; number < PM_FEATURE_COUNT; number++) {
		struct pm_bytes content = writer->features[number].content;
		pm_buffer_bytes(&writer->pending.bytes, content.bytes, content.size);
	}
}

/** Ends the data at `written`, and adds the feature sections and the header. */
static struct pm_error *finish_file(struct pm_writer *writer)
{
	uint64_t data_size = writer->written - writer->data_offset;
	uint64_t bitmap[PM_FEATURE_COUNT / 64] = { 0 };
	pack_feature_sections(writer, bitmap);
	/* Events that came after the first record have no room in front of the data. */
	if (writer->events_written < writer->events.count ||
	    writer->attrs_offset > writer->data_offset)
		pack_attr_section(writer);
	PM_TRY(write_pending(writer));
	return write_file_header(writer, data_size, bitmap);
}

struct pm_error *pm_writer_finish(struct pm_writer *writer)
{
	PM_TRY(pm_writer_flush(writer));
	if (writer->is_pipe)
		return NULL;
	/* A data size of zero would say that the recorder was killed. */
	if (writer->written == writer->data_offset) {
		PM_TRY(pm_writer_end_round(writer));
		PM_TRY(pm_writer_flush(writer));
	}
	return finish_file(writer);
}

bool pm_writer_salvage(struct pm_writer *writer)
{
	size_t tries = writer->is_pipe ? 0 : PM_MIN(writer->cut_count, CUT_POINT_COUNT);
	for (size_t back = 1; back <= tries; back++) {
		writer->written = writer->cut_points[(writer->cut_count - back) % CUT_POINT_COUNT];
		writer->pending.bytes.size = 0;
		if (writer->written <= writer->data_offset ||
		    ftruncate(pm_output_descriptor(writer->output), (off_t)writer->written) != 0)
			return false;
		PM_AUTO(pm_error) error = finish_file(writer);
		if (!error)
			return true;
	}
	return false;
}
