#include "object/elf/compression.h"

#include "base/expand.h"

#include <elf.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <zstd.h>
#include <zstd_errors.h>

/* Deflate cannot pass 1032 to 1, and real debug info stays under 50 to 1. */
#define MAX_RATIO 1100
#define MAX_SECTION_BYTES (16 * PM_GIB)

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
	return is_whole ? NULL : pm_error_new(PM_ECORRUPT, "compressed data is damaged");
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
