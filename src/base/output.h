/*
 * An output file that appears whole or not at all. Bytes go to a nameless file beside the target,
 * which pm_output_commit() renames into place; closing without a commit, or dying, leaves an
 * existing file as it was. Standard output ("-"), pipes and devices are written directly.
 */
#ifndef PM_BASE_OUTPUT_H
#define PM_BASE_OUTPUT_H

#include "base/buffer.h"

enum pm_output_flags {
	PM_OUTPUT_PRIVATE = 1 << 0, /* mode 0600, whatever the umask or the old file says */
	PM_OUTPUT_IN_PLACE =
		1 << 1, /* commit copies into the existing file, which keeps its inode */
};

struct pm_output;

struct pm_error *pm_output_open(const char *path, unsigned flags, struct pm_output **out);
/** A seekable output that is never committed: read it back through its descriptor. */
struct pm_error *pm_output_open_scratch(struct pm_output **out);
/** Writes straight through, so gather small pieces in a buffer and use pm_output_drain(). */
struct pm_error *pm_output_write(struct pm_output *output, const void *bytes, size_t size);
/** Writes and empties @buffer, after checking it. */
struct pm_error *pm_output_flush(struct pm_output *output, struct pm_buffer *buffer);
/** As pm_output_flush(), but only once @buffer holds enough to be worth a system call. */
struct pm_error *pm_output_drain(struct pm_output *output, struct pm_buffer *buffer);

/** Whether pm_output_write_at() works: false for standard output, pipes and devices. */
bool pm_output_is_seekable(const struct pm_output *output);
struct pm_error *pm_output_write_at(struct pm_output *output, uint64_t offset, const void *bytes,
				    size_t size);
/** The bytes that pm_output_write() has written. */
uint64_t pm_output_size(const struct pm_output *output);
/** The descriptor, for libraries that write by themselves. It stays the output's. */
int pm_output_descriptor(const struct pm_output *output);

/** Puts a seekable output in place ahead of its commit, so that what is written outlasts a kill. */
struct pm_error *pm_output_publish(struct pm_output *output);
struct pm_error *pm_output_commit(struct pm_output *output);
void pm_output_close(struct pm_output *output);
PM_DEFINE_AUTO(pm_output, pm_output_close)

/** Opens, writes @buffer and commits. */
struct pm_error *pm_output_save(const char *path, unsigned flags, struct pm_buffer *buffer);

#endif
