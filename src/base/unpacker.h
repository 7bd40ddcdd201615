/* Feeds an input to libarchive, to decompress it or to read it as a tar archive. */
#ifndef PM_BASE_UNPACKER_H
#define PM_BASE_UNPACKER_H

#include "base/input.h"
#include "base/notes.h"

#include <archive.h>

/** Set the first group of fields and zero the rest. It may not move once it is open. */
struct pm_unpacker {
	struct pm_input *input; /* borrowed */
	struct pm_notes *notes;
	const char *format; /* "gzip"; for messages */
	/** Optional: sees all bytes before libarchive does, and then a size of 0. */
	struct pm_error *(*inspect)(struct pm_unpacker *self, const uint8_t *bytes, size_t size);

	struct archive *archive;
	struct pm_error *input_error;
	uint64_t unpacked_bytes;
	bool input_has_ended;
	bool is_cut;
	uint8_t *block;
};

/** libarchive knows no more than @support and @more_support, which may be NULL, teach it. */
struct pm_error *pm_unpacker_open(struct pm_unpacker *unpacker, int (*support)(struct archive *),
				  int (*more_support)(struct archive *));
/** Steps to the next member. *out is NULL at the end, and at a cut, which is noted as damage. */
struct pm_error *pm_unpacker_next(struct pm_unpacker *unpacker, struct archive_entry **out);
/** Reads on in the member. Short only at its end, or at a cut. */
struct pm_error *pm_unpacker_read(struct pm_unpacker *unpacker, void *bytes, size_t size,
				  size_t *out_size);
void pm_unpacker_fini(struct pm_unpacker *unpacker);

#endif
