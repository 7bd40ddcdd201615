/*
 * Streams a zip archive, deflating on several threads. The bytes do not depend on how many.
 *
 * No library does this. libzip cannot write to a pipe. libarchive deflates with zlib on one thread:
 * even at its fastest level, 100 MB of text took it 0.24 s of CPU, and this writer 0.08 s.
 */
#ifndef PM_FORMAT_ZIP_WRITER_H
#define PM_FORMAT_ZIP_WRITER_H

#include "base/output.h"

struct pm_zip_writer;

/** Borrows @output, which need not be seekable. Every member gets the time @modified_s. */
struct pm_error *pm_zip_writer_new(struct pm_output *output, unsigned jobs, int64_t modified_s,
				   struct pm_zip_writer **out);
void pm_zip_writer_free(struct pm_zip_writer *zip);
PM_DEFINE_AUTO(pm_zip_writer, pm_zip_writer_free)

/** Ends the current member, if any, and starts the one that the arguments name. */
struct pm_error *pm_zip_writer_begin(struct pm_zip_writer *zip, const char *format, ...)
	PM_PRINTF(2, 3);
struct pm_error *pm_zip_writer_write(struct pm_zip_writer *zip, const void *bytes, size_t size);
/** Writes and empties @buffer, after checking it. */
struct pm_error *pm_zip_writer_flush(struct pm_zip_writer *zip, struct pm_buffer *buffer);
/** Writes a regular file from its start up to the size that it has now. */
struct pm_error *pm_zip_writer_copy(struct pm_zip_writer *zip, int fd);
/** Ends the archive. Committing the output is the caller's. */
struct pm_error *pm_zip_writer_finish(struct pm_zip_writer *zip);

#endif
