#include "base/expand.h"

#include <inttypes.h>
#include <lzma.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#define GZIP_WINDOW_BITS (16 + MAX_WBITS)
#define XZ_MEMORY_LIMIT (256 * PM_MIB)

struct expansion {
	const uint8_t *next;
	size_t left;
	uint64_t limit;
	struct pm_buffer *out;
	size_t room; /* at the end of `out` */
};

/** The buffer grows with what really comes out. NULL past the limit, or without memory. */
static uint8_t *make_room(struct expansion *state)
{
	size_t size = state->out->size;
	if (size > state->limit)
		return NULL;
	size_t guess = PM_MIN(16 * (uint64_t)state->left + PM_KIB, 4 * PM_MIB);
	state->room = PM_MIN(state->limit + 1 - size, PM_MAX(size, guess));
	return pm_buffer_room(state->out, state->room);
}

/* Each of these expands one stream and steps past it. It returns whether it got to the end. */

static bool expand_gzip(struct expansion *state)
{
	z_stream stream = { .next_in = state->next,
			    .avail_in = (uInt)PM_MIN(state->left, UINT32_MAX) };
	int status = inflateInit2(&stream, GZIP_WINDOW_BITS);
	while (status == Z_OK && (stream.next_out = make_room(state))) {
		stream.avail_out = (uInt)state->room;
		status = inflate(&stream, Z_NO_FLUSH);
		state->out->size += state->room - stream.avail_out;
	}
	state->next += stream.total_in;
	state->out->failed |= status == Z_MEM_ERROR;
	inflateEnd(&stream);
	return status == Z_STREAM_END;
}

static bool expand_zstd(struct expansion *state)
{
	ZSTD_DStream *stream = ZSTD_createDStream();
	ZSTD_inBuffer input = { .src = state->next, .size = state->left };
	size_t status = 1;
	for (uint8_t *room; stream && status && (room = make_room(state));) {
		ZSTD_outBuffer output = { .dst = room, .size = state->room };
		status = ZSTD_decompressStream(stream, &output, &input);
		state->out->size += output.pos;
		/* It stops short of filling the room only at the end of its input. */
		if (ZSTD_isError(status) || output.pos < output.size)
			break;
	}
	state->next += input.pos;
	state->out->failed |= !stream || ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation;
	ZSTD_freeDStream(stream);
	return status == 0;
}

static bool expand_xz(struct expansion *state)
{
	lzma_stream stream = { .next_in = state->next, .avail_in = state->left };
	lzma_ret status = lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, 0);
	while (status == LZMA_OK && (stream.next_out = make_room(state))) {
		stream.avail_out = state->room;
		status = lzma_code(&stream, LZMA_FINISH);
		state->out->size += state->room - stream.avail_out;
	}
	state->next += stream.total_in;
	state->out->failed |= status == LZMA_MEM_ERROR;
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}

static const struct format {
	const char *name;
	const char *magic;
	bool (*expand)(struct expansion *state);
} formats[] = {
	{ "gzip", "\x1f\x8b", expand_gzip },
	{ "zstd", "\x28\xb5\x2f\xfd", expand_zstd },
	{ "xz", "\3757zXZ", expand_xz },
};

static const struct format *format_of(const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < PM_COUNTOF(formats); i++) {
		size_t length = strlen(formats[i].magic);
		if (size >= length && memcmp(bytes, formats[i].magic, length) == 0)
			return &formats[i];
	}
	return NULL;
}

bool pm_expand_recognizes(const uint8_t *bytes, size_t size)
{
	return format_of(bytes, size) != NULL;
}

struct pm_error *pm_expand(const uint8_t *bytes, size_t size, const struct pm_expand_limits *limits,
			   struct pm_buffer *out)
{
	const struct format *format = format_of(bytes, size);
	struct expansion state = { bytes, size, limits->max_bytes, out };
	uint64_t by_ratio = PM_MAX(limits->any_ratio_bytes, (uint64_t)size * limits->max_ratio);
	if (limits->max_ratio)
		state.limit = PM_MIN(state.limit, by_ratio);
	bool is_whole = format != NULL;
	while (is_whole && format_of(state.next, state.left) == format) {
		is_whole = format->expand(&state);
		state.left = size - (size_t)(state.next - bytes);
	}
	PM_TRY(pm_buffer_check(out));
	const char *name = format ? format->name : "compressed";
	if (out->size > limits->max_bytes)
		return pm_error_new(PM_ELIMIT,
				    "its %s data expands past the limit of %" PRIu64 " MiB", name,
				    limits->max_bytes / PM_MIB);
	if (out->size > state.limit)
		return pm_error_new(PM_ELIMIT,
				    "its %s data grows over %u times, which is not normal for its "
				    "kind; if it is sound, unpack it first",
				    name, limits->max_ratio);
	if (!is_whole || (state.left && !limits->allows_padding))
		return pm_error_new(PM_ECORRUPT,
				    "its %s data is damaged or cut short; copy it again", name);
	return NULL;
}
