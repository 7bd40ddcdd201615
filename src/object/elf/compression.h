/* Expands the compressed parts of ELF files, and whole compressed files. */
#ifndef PM_OBJECT_ELF_COMPRESSION_H
#define PM_OBJECT_ELF_COMPRESSION_H

#include "base/buffer.h"

enum pm_section_compression {
	PM_SECTION_ZLIB = 1, /* the values of an ELF compression header */
	PM_SECTION_ZSTD = 2,
};

/** Refuses a method that we lack, and a size that so few bytes cannot hold. */
struct pm_error *pm_check_section_expansion(unsigned method, size_t size, uint64_t expanded_size);
/** Expands a section that passed that check to exactly @expanded_size bytes at @out. */
struct pm_error *pm_expand_section(unsigned method, const uint8_t *bytes, size_t size,
				   size_t expanded_size, uint8_t *out);

struct pm_section_stream {
	unsigned method;
	const uint8_t *bytes;
	size_t size;
	bool is_mapped; /* from a file, so that they can be let go once they are read */
	size_t expanded_size;
};

/** The same in little memory, to the file @fd from @file_off on. */
struct pm_error *pm_expand_section_to_file(const struct pm_section_stream *section, int fd,
					   uint64_t file_off);

/** Fills @out from an xz, zstd or gzip file, giving up early on one that does not hold ELF. */
struct pm_error *pm_expand_elf_file(const uint8_t *bytes, size_t size, struct pm_buffer *out);

#endif
