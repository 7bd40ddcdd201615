#include "object/elf/compression.h"

#include "base/expand.h"
#include "base/file.h"
#include "base/memory.h"

#include <elf.h>
#include <inttypes.h>
#include <isa-l/igzip_lib.h>
#include <libdeflate.h>
#include <zstd.h>
#include <zstd_errors.h>

/* Deflate cannot pass 1032 to 1, and real debug info stays under 50 to 1. */
#define MAX_RATIO 1100
#define MAX_SECTION_BYTES (16 * PM_GIB)
#define STEP_BYTES (512 * PM_KIB)

struct pm_error *pm_check_section_expansion(unsigned method, size_t size, uint64_t expanded_size)
{
	if (method != PM_SECTION_ZLIB && method != PM_SECTION_ZSTD)
		return pm_error_new(PM_EUNSUPPORTED, "unknown compression method %u", method);
	if (expanded_size > PM_MIN(MAX_SECTION_BYTES, SIZE_MAX / 2) ||
	    expanded_size > PM_MIB + (uint64_t)size * MAX_RATIO)
		return pm_error_new(PM_ELIMIT, "%zu compressed bytes claim to hold %" PRIu64, size,
				    expanded_size);
	return NULL;
}

static struct pm_error *damaged(void)
{
	return pm_error_new(PM_ECORRUPT, "compressed data is damaged");
}

struct pm_error *pm_expand_section(unsigned method, const uint8_t *bytes, size_t size,
				   size_t expanded_size, uint8_t *out)
{
	bool is_whole;
	if (method == PM_SECTION_ZLIB) {
		struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
		PM_TRY_ALLOC(inflater);
		is_whole = libdeflate_zlib_decompress(inflater, bytes, size, out, expanded_size,
						      NULL) == LIBDEFLATE_SUCCESS;
		libdeflate_free_decompressor(inflater);
	} else {
		size_t result = ZSTD_decompress(out, expanded_size, bytes, size);
		PM_TRY_ALLOC(ZSTD_getErrorCode(result) != ZSTD_error_memory_allocation);
		is_whole = result == expanded_size;
	}
	return is_whole ? NULL : damaged();
}

struct expansion {
	const struct pm_section_stream *section;
	size_t taken;
	bool has_ended;
	ZSTD_DCtx *zstd;
	struct inflate_state zlib;
	uint8_t out[STEP_BYTES];
};

/* Each of these fills some of `out`, and returns how much; 0 only at the end or at damage. */

static size_t step_zlib(struct expansion *state)
{
	const struct pm_section_stream *section = state->section;
	state->zlib.next_in = (uint8_t *)section->bytes + state->taken;
	state->zlib.avail_in = (uint32_t)PM_MIN(section->size - state->taken, UINT32_MAX);
	state->zlib.next_out = state->out;
	state->zlib.avail_out = STEP_BYTES;
	if (isal_inflate(&state->zlib) != ISAL_DECOMP_OK)
		return 0;
	state->taken = (size_t)(state->zlib.next_in - section->bytes);
	state->has_ended = state->zlib.block_state == ISAL_BLOCK_FINISH;
	return STEP_BYTES - state->zlib.avail_out;
}

static size_t step_zstd(struct expansion *state)
{
	ZSTD_inBuffer from = { state->section->bytes, state->section->size, state->taken };
	ZSTD_outBuffer to = { state->out, STEP_BYTES };
	size_t status;
	do
		status = ZSTD_decompressStream(state->zstd, &to, &from);
	while (!ZSTD_isError(status) && !to.pos && from.pos < from.size);
	state->taken = from.pos;
	state->has_ended = !status && from.pos == from.size;
	return ZSTD_isError(status) ? 0 : to.pos;
}

static struct pm_error *write_steps(struct expansion *state, int fd, uint64_t file_off)
{
	const struct pm_section_stream *section = state->section;
	size_t left = section->expanded_size;
	for (size_t forgotten = 0; !state->has_ended;) {
		size_t size = state->zstd ? step_zstd(state) : step_zlib(state);
		if (size > left || (!size && !state->has_ended))
			return damaged();
		PM_TRY(pm_file_write_at(fd, file_off + section->expanded_size - left, state->out,
					size));
		left -= size;
		if (section->is_mapped && state->taken - forgotten >= 2 * PM_MIB) {
			pm_memory_forget_mapped(section->bytes, state->taken);
			forgotten = state->taken;
		}
	}
	return left ? damaged() : NULL;
}

struct pm_error *pm_expand_section_to_file(const struct pm_section_stream *section, int fd,
					   uint64_t file_off)
{
	PM_AUTO_FREE struct expansion *state = calloc(1, sizeof(*state));
	PM_TRY_ALLOC(state);
	state->section = section;
	isal_inflate_init(&state->zlib);
	state->zlib.crc_flag = ISAL_ZLIB;
	if (section->method == PM_SECTION_ZSTD)
		PM_TRY_ALLOC(state->zstd = ZSTD_createDCtx());
	struct pm_error *error = write_steps(state, fd, file_off);
	ZSTD_freeDCtx(state->zstd);
	return error;
}

struct pm_error *pm_expand_elf_file(const uint8_t *bytes, size_t size, struct pm_buffer *out)
{
	pm_error_free(pm_expand(bytes, size, &(struct pm_expand_limits){ SELFMAG }, out));
	if (out->size >= SELFMAG && memcmp(out->data, ELFMAG, SELFMAG) != 0)
		return pm_error_new(PM_ECORRUPT, "not an ELF file");
	out->size = 0;
	const struct pm_expand_limits limits = { .max_bytes = PM_GIB,
						 .max_ratio = MAX_RATIO,
						 .any_ratio_bytes = PM_MIB,
						 .allows_padding = true };
	return pm_expand(bytes, size, &limits, out);
}
