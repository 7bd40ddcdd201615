#include "object/elf/compression.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#ifdef PM_HAVE_LIBDEFLATE
#include <libdeflate.h>
#endif
#ifdef PM_HAVE_LZMA
#include <lzma.h>
#endif

/* Deflate cannot pass 1032 to 1, and real debug info stays under 50 to 1. */
#define MAX_RATIO 1100
#define MAX_SECTION_BYTES (16 * PM_GIB)
#define MAX_FILE_BYTES PM_GIB
#define STEP_BYTES (256 * PM_KIB)
#define XZ_MEMORY_LIMIT (256 * PM_MIB)

static struct pm_error *damaged(void)
{
	return pm_error_new(PM_ECORRUPT, "compressed data is damaged");
}

static bool is_past_ratio(size_t packed_size, uint64_t expanded_size)
{
	return expanded_size > PM_MIB + (uint64_t)packed_size * MAX_RATIO;
}

static bool inflate_exactly(const uint8_t *bytes, size_t size, uint8_t *out, size_t out_size)
{
#ifdef PM_HAVE_LIBDEFLATE
	struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
	bool is_done = decompressor && libdeflate_zlib_decompress(decompressor, bytes, size, out,
								  out_size, NULL) == 0;
	libdeflate_free_decompressor(decompressor);
	return is_done;
#else
	uLongf produced = out_size;
	return uncompress(out, &produced, bytes, size) == Z_OK && produced == out_size;
#endif
}

struct pm_error *pm_check_section_expansion(unsigned method, size_t size, uint64_t expanded_size)
{
	if (method != PM_SECTION_ZLIB && method != PM_SECTION_ZSTD)
		return pm_error_new(PM_EUNSUPPORTED, "unknown compression method %u", method);
	if (expanded_size > PM_MIN(MAX_SECTION_BYTES, SIZE_MAX / 2) ||
	    is_past_ratio(size, expanded_size))
		return pm_error_new(PM_ELIMIT, "%zu compressed bytes claim to hold %" PRIu64, size,
				    expanded_size);
	return NULL;
}

struct pm_error *pm_expand_section(unsigned method, const uint8_t *bytes, size_t size,
				   size_t expanded_size, uint8_t *out)
{
	errno = 0;
	if (method == PM_SECTION_ZLIB ?
		    !inflate_exactly(bytes, size, out, expanded_size) :
		    ZSTD_decompress(out, expanded_size, bytes, size) != expanded_size)
		return errno == ENOMEM ? pm_error_nomem() : damaged();
	return NULL;
}

/** Makes room for the next STEP_BYTES of a file, unless what came so far rules it out. */
static struct pm_error *next_room(size_t packed_size, struct pm_buffer *out, uint8_t **out_room)
{
	if (out->size >= SELFMAG && memcmp(out->data, ELFMAG, SELFMAG) != 0)
		return pm_error_new(PM_ECORRUPT, "not an ELF file");
	if (is_past_ratio(packed_size, out->size))
		return pm_error_new(PM_ELIMIT, "expands to over %d times its size", MAX_RATIO);
	if (out->size > MAX_FILE_BYTES)
		return pm_error_new(PM_ELIMIT, "expands past the limit of 1 GiB");
	*out_room = pm_buffer_room(out, STEP_BYTES);
	return pm_buffer_check(out);
}

static struct pm_error *expand_gzip(const uint8_t *bytes, size_t size, struct pm_buffer *out)
{
	z_stream stream = { .next_in = bytes, .avail_in = (uInt)PM_MIN(size, UINT32_MAX) };
	PM_TRY_ALLOC(inflateInit2(&stream, 16 + MAX_WBITS) == Z_OK);
	struct pm_error *error = NULL;
	int status = Z_OK;
	while (status == Z_OK && !(error = next_room(size, out, &stream.next_out))) {
		stream.avail_out = STEP_BYTES;
		status = inflate(&stream, Z_NO_FLUSH);
		out->size += STEP_BYTES - stream.avail_out;
	}
	inflateEnd(&stream);
	return error || status == Z_STREAM_END ? error : damaged();
}

static struct pm_error *expand_zstd(const uint8_t *bytes, size_t size, struct pm_buffer *out)
{
	ZSTD_DStream *stream = ZSTD_createDStream();
	PM_TRY_ALLOC(stream);
	ZSTD_inBuffer input = { .src = bytes, .size = size };
	struct pm_error *error = NULL;
	uint8_t *room = NULL;
	for (size_t status = 1; status && !error && !(error = next_room(size, out, &room));) {
		ZSTD_outBuffer output = { .dst = room, .size = STEP_BYTES };
		status = ZSTD_decompressStream(stream, &output, &input);
		out->size += output.pos;
		if (ZSTD_isError(status) || (status && !output.pos && input.pos == size))
			error = damaged();
	}
	ZSTD_freeDStream(stream);
	return error;
}

#ifdef PM_HAVE_LZMA
static struct pm_error *expand_xz(const uint8_t *bytes, size_t size, struct pm_buffer *out)
{
	lzma_stream stream = { .next_in = bytes, .avail_in = size };
	PM_TRY_ALLOC(lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, 0) == LZMA_OK);
	struct pm_error *error = NULL;
	lzma_ret status = LZMA_OK;
	while (status == LZMA_OK && !(error = next_room(size, out, &stream.next_out))) {
		stream.avail_out = STEP_BYTES;
		status = lzma_code(&stream, LZMA_FINISH);
		out->size += STEP_BYTES - stream.avail_out;
	}
	lzma_end(&stream);
	return error || status == LZMA_STREAM_END ? error : damaged();
}
#else
static struct pm_error *expand_xz(const uint8_t *bytes PM_UNUSED, size_t size PM_UNUSED,
				  struct pm_buffer *out PM_UNUSED)
{
	return pm_error_new(PM_EUNSUPPORTED, "xz data needs a perfmill built with liblzma");
}
#endif

static const struct file_format {
	const char *magic;
	struct pm_error *(*expand)(const uint8_t *bytes, size_t size, struct pm_buffer *out);
} file_formats[] = {
	{ "\x1f\x8b", expand_gzip },
	{ "\x28\xb5\x2f\xfd", expand_zstd },
	{ "\3757zXZ", expand_xz },
};

static const struct file_format *format_of(const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < PM_COUNTOF(file_formats); i++) {
		size_t length = strlen(file_formats[i].magic);
		if (size >= length && memcmp(bytes, file_formats[i].magic, length) == 0)
			return &file_formats[i];
	}
	return NULL;
}

bool pm_is_compressed_file(const uint8_t *bytes, size_t size)
{
	return format_of(bytes, size) != NULL;
}

struct pm_error *pm_expand_elf_file(const uint8_t *bytes, size_t size, struct pm_buffer *out)
{
	const struct file_format *format = format_of(bytes, size);
	return format ? format->expand(bytes, size, out) : damaged();
}
