/* Feeds an input to libarchive, to decompress it or to read it as a tar archive. */
#ifndef PM_BASE_UNPACKER_H
#define PM_BASE_UNPACKER_H

#include "base/input.h"
#include "base/late_library.h"
#include "base/notes.h"

#include <archive.h>
#include <archive_entry.h>

#define PM_LIBARCHIVE_FUNCTIONS(EACH)           \
	EACH(archive_entry_filetype)            \
	EACH(archive_entry_hardlink)            \
	EACH(archive_entry_mtime)               \
	EACH(archive_entry_pathname)            \
	EACH(archive_entry_size)                \
	EACH(archive_errno)                     \
	EACH(archive_error_string)              \
	EACH(archive_filter_count)              \
	EACH(archive_read_data)                 \
	EACH(archive_read_free)                 \
	EACH(archive_read_new)                  \
	EACH(archive_read_next_header)          \
	EACH(archive_read_open)                 \
	EACH(archive_read_open_memory)          \
	EACH(archive_read_support_filter_bzip2) \
	EACH(archive_read_support_filter_gzip)  \
	EACH(archive_read_support_filter_xz)    \
	EACH(archive_read_support_filter_zstd)  \
	EACH(archive_read_support_format_empty) \
	EACH(archive_read_support_format_raw)   \
	EACH(archive_read_support_format_tar)

struct pm_libarchive {
	PM_LIBARCHIVE_FUNCTIONS(PM_LATE_MEMBER)
};

struct pm_error *pm_libarchive_load(struct pm_libarchive *out);

/** Set the first group of fields and zero the rest. It may not move once it is open. */
struct pm_unpacker {
	struct pm_input *input; /* borrowed */
	struct pm_notes *notes;
	const char *format; /* "tar", "gzip", "zstd", "xz" or "bzip2": libarchive learns no other */
	/** Optional: sees all bytes before libarchive does, and then a size of 0. */
	struct pm_error *(*inspect)(struct pm_unpacker *self, const uint8_t *bytes, size_t size);

	struct pm_libarchive library;
	struct archive *archive;
	struct pm_error *input_error;
	uint64_t unpacked_bytes;
	bool input_has_ended;
	bool is_cut;
	uint8_t *block;
};

/** Compressed data is one nameless member, or none when nothing was compressed. */
struct pm_error *pm_unpacker_open(struct pm_unpacker *unpacker);
/** Steps to the next member. *out is NULL at the end, and at a cut, which is noted as damage. */
struct pm_error *pm_unpacker_next(struct pm_unpacker *unpacker, struct archive_entry **out);
/** Reads on in the member. Short only at its end, or at a cut. */
struct pm_error *pm_unpacker_read(struct pm_unpacker *unpacker, void *bytes, size_t size,
				  size_t *out_size);
void pm_unpacker_fini(struct pm_unpacker *unpacker);

#endif
