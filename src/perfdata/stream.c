#include "perfdata/stream.h"

#include "base/memory.h"

#include <inttypes.h>
#include <zstd.h>

#define MAX_PAYLOAD_BYTES PM_GIB
/* A TRACING_DATA record longer than this has its data inside, as simpleperf writes it. */
#define MAX_TRACING_DATA_RECORD 16
/* Every sample has its own time, so even the largest stack dumps shrink less than this. */
#define MAX_EXPANSION 8192
#define ANY_EXPANSION_BYTES (256 * PM_MIB)

static size_t window_size(const struct pm_window *window)
{
	return window->end - window->start;
}

static void window_advance(struct pm_window *window, size_t size)
{
	window->start += size;
	window->offset += size;
}

/** Makes room for @needed bytes from the window's start, in a new block if need be. */
static struct pm_error *window_reserve(struct pm_window *window, struct pm_block_pool *pool,
				       size_t needed)
{
	if (window->block && window->block->capacity - window->start >= needed)
		return NULL;
	bool is_fresh_memory = !pool->free_count;
	struct pm_block *block = pm_block_new(pool, PM_MAX(needed, PM_BLOCK_BYTES));
	PM_TRY_ALLOC(block);
	/* A file that has filled one block will mostly fill the next. */
	if (is_fresh_memory && window->block)
		pm_memory_populate(block->bytes, PM_BLOCK_BYTES);
	size_t kept = window_size(window);
	if (kept)
		memcpy(block->bytes, window->block->bytes + window->start, kept);
	pm_block_release(window->block);
	*window = (struct pm_window){ .block = block, .end = kept, .offset = window->offset };
	return NULL;
}

/** The size of the next record, or of its header while that has not arrived. */
static size_t bytes_needed(const struct pm_window *window, bool swap)
{
	if (window_size(window) < PM_RECORD_HEADER_SIZE)
		return PM_RECORD_HEADER_SIZE;
	return pm_load_u16(window->block->bytes + window->start + 6, swap);
}

/** Reads until the plain window has @needed bytes, or the data ends. */
static struct pm_error *fill(struct pm_stream *stream, size_t needed)
{
	struct pm_window *window = &stream->plain;
	if (window_size(window) >= needed)
		return NULL;
	if (!window->block)
		window->offset = stream->input->position;
	PM_TRY(window_reserve(window, stream->pool, needed));
	size_t got;
	PM_TRY(pm_input_read(stream->input, window->block->bytes + window->end,
			     PM_MIN(window->block->capacity - window->end,
				    stream->end_offset - stream->input->position),
			     &got));
	window->end += got;
	return NULL;
}

static void note_cut(struct pm_stream *stream, uint64_t file_off)
{
	pm_notes_item(stream->notes, PM_NOTE_DAMAGE,
		      "the data is cut short; used every whole record before the cut",
		      "%s at %#" PRIx64, stream->input->name, file_off);
	stream->has_ended = true;
}

static void note_damage(struct pm_stream *stream, const char *what, uint64_t file_off)
{
	pm_notes_item(stream->notes, PM_NOTE_DAMAGE,
		      "the data is damaged; used the records before the damage",
		      "%s at %#" PRIx64 " (%s)", stream->input->name, file_off, what);
}

static void finish(struct pm_stream *stream)
{
	bool ends_early =
		stream->end_offset != UINT64_MAX && stream->plain.offset < stream->end_offset;
	if (ends_early || window_size(&stream->plain) ||
	    (window_size(&stream->inner) && !stream->decoder_failed))
		note_cut(stream, stream->plain.offset);
	stream->has_ended = true;
}

static void fail_decoder(struct pm_stream *stream, const char *what)
{
	note_damage(stream, what, stream->packed_file_off);
	stream->decoder_failed = true;
	stream->is_draining = false;
}

static struct pm_error *start_draining(struct pm_stream *stream, const struct pm_record *record)
{
	if (stream->decoder_failed)
		return NULL;
	if (!stream->decoder)
		PM_TRY_ALLOC(stream->decoder = ZSTD_createDCtx());
	struct pm_cursor body = pm_record_body(record);
	bool is_padded = record->type == PM_RECORD_COMPRESSED2;
	stream->packed = is_padded ? pm_cursor_slice(&body, pm_cursor_u64(&body)) : body;
	stream->packed_file_off = record->position.file_off;
	stream->packed_bytes += record->size;
	stream->is_draining = true;
	if (stream->packed.overrun) {
		/* perf 6.16 let the size of a large flush wrap around, and then aborted. */
		fail_decoder(stream, "a compressed record overflows its size");
		stream->has_ended = true;
	}
	return NULL;
}

static struct pm_error *decompress(struct pm_stream *stream, size_t needed)
{
	struct pm_window *window = &stream->inner;
	PM_TRY(window_reserve(window, stream->pool, needed));
	ZSTD_inBuffer from = { stream->packed.data, stream->packed.size, stream->packed.position };
	ZSTD_outBuffer to = { window->block->bytes, window->block->capacity, window->end };
	size_t result = ZSTD_decompressStream(stream->decoder, &to, &from);
	if (ZSTD_isError(result)) {
		fail_decoder(stream, "zstd cannot decode it");
		return NULL;
	}
	/* The decoder may hold output back even after it has taken all the input. */
	stream->is_draining = to.pos > window->end || from.pos < from.size;
	stream->packed.position = from.pos;
	window->end = to.pos;
	if (window->offset > ANY_EXPANSION_BYTES &&
	    window->offset / MAX_EXPANSION > stream->packed_bytes)
		return pm_error_new(PM_ELIMIT,
				    "its zstd data grows over %d times, which no recorder's does; "
				    "the file is damaged, so record again",
				    MAX_EXPANSION);
	return NULL;
}

static struct pm_error *next_inner(struct pm_stream *stream, struct pm_record *record,
				   struct pm_block **out_block)
{
	struct pm_window *window = &stream->inner;
	while (stream->is_draining) {
		size_t needed = bytes_needed(window, stream->swap);
		if (needed < PM_RECORD_HEADER_SIZE) {
			fail_decoder(stream, "a compressed record's size is below 8");
		} else if (needed > window_size(window)) {
			PM_TRY(decompress(stream, needed));
		} else {
			pm_record_frame(record, window->block->bytes + window->start, stream->swap);
			record->position =
				(struct pm_position){ stream->packed_file_off, window->offset,
						      stream->file, true };
			window_advance(window, needed);
			*out_block = window->block;
			break;
		}
	}
	return NULL;
}

static uint64_t payload_size(const struct pm_record *record)
{
	struct pm_cursor body = pm_record_body(record);
	if (record->type == PM_RECORD_AUXTRACE)
		return pm_cursor_u64(&body);
	if (record->type == PM_RECORD_TRACING_DATA && record->size <= MAX_TRACING_DATA_RECORD)
		return pm_cursor_u32(&body);
	return 0;
}

/** Steps over @size bytes. The record before them keeps its block, as the window gets its own. */
static struct pm_error *skip_payload(struct pm_stream *stream, uint64_t size)
{
	struct pm_window *window = &stream->plain;
	struct pm_input *input = stream->input;
	size_t buffered = PM_MIN(size, window_size(window));
	window_advance(window, buffered);
	uint64_t left = size - buffered;
	uint64_t end =
		input->is_seekable ? PM_MIN(stream->end_offset, input->size) : stream->end_offset;
	bool is_whole = left <= end - PM_MIN(end, input->position);
	if (is_whole && input->is_seekable)
		input->position += left;
	for (uint64_t unread = input->is_seekable ? 0 : left; is_whole && unread;) {
		uint8_t scratch[64 * PM_KIB];
		size_t got;
		PM_TRY(pm_input_read(input, scratch, PM_MIN(unread, sizeof(scratch)), &got));
		is_whole = got > 0;
		unread -= got;
	}
	if (!is_whole)
		note_cut(stream, window->offset);
	window->offset += left;
	return NULL;
}

static struct pm_error *take_tool_record(struct pm_stream *stream, struct pm_record *record,
					 struct pm_block **out_block)
{
	struct pm_window *window = &stream->plain;
	uint64_t payload = payload_size(record);
	bool keeps_payload = record->type != PM_RECORD_AUXTRACE || stream->keep_aux_data;
	if (payload && keeps_payload) {
		size_t whole = record->size + (size_t)PM_MIN(payload, MAX_PAYLOAD_BYTES);
		bool may_fit = payload <= MAX_PAYLOAD_BYTES &&
			       (!stream->input->is_seekable || payload <= stream->input->size);
		if (may_fit)
			PM_TRY(fill(stream, whole));
		if (!may_fit || window_size(window) < whole) {
			note_cut(stream, window->offset);
			return NULL;
		}
		record->bytes = window->block->bytes + window->start;
		record->payload_size = (uint32_t)payload;
	}
	window_advance(window, record->size + (size_t)record->payload_size);
	*out_block = window->block;
	if (record->type == PM_RECORD_COMPRESSED || record->type == PM_RECORD_COMPRESSED2)
		return start_draining(stream, record);
	return payload && !keeps_payload ? skip_payload(stream, payload) : NULL;
}

struct pm_error *pm_stream_next(struct pm_stream *stream, struct pm_record *record,
				struct pm_block **out_block)
{
	*out_block = NULL;
	if (stream->is_draining)
		PM_TRY(next_inner(stream, record, out_block));
	if (*out_block || stream->has_ended)
		return NULL;
	struct pm_window *window = &stream->plain;
	size_t size;
	while (PM_UNLIKELY((size = bytes_needed(window, stream->swap)) > window_size(window))) {
		PM_TRY(fill(stream, size));
		if (window_size(window) < size) {
			finish(stream);
			return NULL;
		}
	}
	if (PM_UNLIKELY(size < PM_RECORD_HEADER_SIZE)) {
		note_damage(stream, "a record's size is below 8", window->offset);
		stream->has_ended = true;
		return NULL;
	}
	pm_record_frame(record, window->block->bytes + window->start, stream->swap);
	record->position = (struct pm_position){ .file_off = window->offset, .file = stream->file };
	if (PM_UNLIKELY(record->type >= PM_RECORD_FIRST_TOOL_TYPE))
		return take_tool_record(stream, record, out_block);
	window_advance(window, size);
	*out_block = window->block;
	return NULL;
}

uint64_t pm_stream_offset(const struct pm_stream *stream)
{
	return stream->plain.block ? stream->plain.offset : stream->input->position;
}

void pm_stream_seek(struct pm_stream *stream, uint64_t file_off)
{
	pm_block_release(stream->plain.block);
	stream->plain = (struct pm_window){ .offset = file_off };
	stream->input->position = file_off;
}

void pm_stream_fini(struct pm_stream *stream)
{
	pm_block_release(PM_MOVE(stream->plain.block));
	pm_block_release(PM_MOVE(stream->inner.block));
	ZSTD_freeDCtx(PM_MOVE(stream->decoder));
}
