/* File descriptors: whole reads and writes, and opening paths that came from untrusted input. */
#ifndef PM_BASE_FILE_H
#define PM_BASE_FILE_H

#include "base/buffer.h"

/** Put before an int that holds a descriptor or -1, to close it when it goes out of scope. */
#define PM_AUTO_CLOSE __attribute__((cleanup(pm_file_close)))

/** Closes *@fd unless it is negative, and leaves -1. */
void pm_file_close(int *fd);

/** Yields *@fd and leaves -1 in it. */
static inline int pm_file_move(int *fd)
{
	int moved = *fd;
	*fd = -1;
	return moved;
}

/**
 * Opens @path for reading if it is a regular file. A FIFO or a device is refused without being
 * opened, so a path from a recording can neither block nor have side effects. @out_size may be
 * NULL.
 */
struct pm_error *pm_file_open_regular(const char *path, int *out_fd, uint64_t *out_size);
/** Appends a whole regular file (those in /proc too) to @out, or fails past @limit_bytes. */
struct pm_error *pm_file_read_whole(const char *path, uint64_t limit_bytes, struct pm_buffer *out);

/* These retry until @size bytes are done. A read is short only at the end of the file. */
struct pm_error *pm_file_read(int fd, void *bytes, size_t size, size_t *out_size);
struct pm_error *pm_file_read_at(int fd, uint64_t offset, void *bytes, size_t size,
				 size_t *out_size);
/** For bytes that the file is known to have, so that a short read means that it has changed. */
struct pm_error *pm_file_read_exactly_at(int fd, uint64_t offset, void *bytes, size_t size);
struct pm_error *pm_file_changed(void);
struct pm_error *pm_file_write(int fd, const void *bytes, size_t size);
struct pm_error *pm_file_write_at(int fd, uint64_t offset, const void *bytes, size_t size);
/** Writes to @fd what the regular file @from_fd, called @name, has now. It may be growing. */
struct pm_error *pm_file_append(int fd, int from_fd, const char *name, uint64_t *out_size);

/** $TMPDIR, else /var/tmp: /tmp is often memory, which would defeat spilling to disk. */
const char *pm_file_temporary_directory(void);
/** A private scratch file that has no name, so nothing is left behind however the process ends. */
struct pm_error *pm_file_open_temporary(int *out_fd);

#endif
