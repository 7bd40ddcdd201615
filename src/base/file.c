#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

void pm_file_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

struct pm_error *pm_file_open_regular(const char *path, int *out_fd, uint64_t *out_size)
{
	struct stat status;
	if (stat(path, &status) != 0)
		return pm_error_system(errno, "%s", path);
	PM_AUTO_CLOSE int fd = -1;
	if (S_ISREG(status.st_mode)) {
		/* Checked again once open, since the path may have changed in between. */
		fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
		if (fd < 0 || fstat(fd, &status) != 0)
			return pm_error_system(errno, "%s", path);
	}
	if (!S_ISREG(status.st_mode))
		return pm_error_new(PM_EREFUSED, "%s: not a regular file", path);
	if (out_size)
		*out_size = (uint64_t)status.st_size;
	*out_fd = pm_file_move(&fd);
	return NULL;
}

struct pm_error *pm_file_read_whole(const char *path, uint64_t limit_bytes, struct pm_buffer *out)
{
	PM_AUTO_CLOSE int fd = -1;
	uint64_t size;
	PM_TRY(pm_file_open_regular(path, &fd, &size));
	for (uint64_t total = 0; size <= limit_bytes && total <= limit_bytes;) {
		size_t wanted = size > total ? size - total + 1 : 64 * PM_KIB;
		uint8_t *room = pm_buffer_room(out, wanted);
		PM_TRY_ALLOC(room);
		size_t got = 0;
		PM_TRY(pm_error_wrap(pm_file_read(fd, room, wanted, &got), "%s", path));
		out->size += got;
		total += got;
		if (got < wanted && total <= limit_bytes)
			return NULL;
	}
	return pm_error_new(PM_ELIMIT, "%s: larger than the limit of %" PRIu64 " bytes", path,
			    limit_bytes);
}

/** Reads at *@offset, or at the descriptor's position when that is NULL. */
static struct pm_error *read_fully(int fd, const uint64_t *offset, uint8_t *bytes, size_t size,
				   size_t *out_size)
{
	size_t done = 0;
	while (done < size) {
		ssize_t got =
			offset ? pread(fd, bytes + done, size - done, (off_t)(*offset + done)) :
				 read(fd, bytes + done, size - done);
		if (got == 0)
			break;
		if (got > 0)
			done += (size_t)got;
		else if (errno != EINTR)
			return pm_error_system(errno, "cannot read");
	}
	*out_size = done;
	return NULL;
}

struct pm_error *pm_file_read(int fd, void *bytes, size_t size, size_t *out_size)
{
	return read_fully(fd, NULL, bytes, size, out_size);
}

struct pm_error *pm_file_read_at(int fd, uint64_t offset, void *bytes, size_t size,
				 size_t *out_size)
{
	if (offset > INT64_MAX / 2) {
		*out_size = 0;
		return NULL;
	}
	return read_fully(fd, &offset, bytes, size, out_size);
}

struct pm_error *pm_file_read_exactly_at(int fd, uint64_t offset, void *bytes, size_t size)
{
	size_t got;
	PM_TRY(pm_file_read_at(fd, offset, bytes, size, &got));
	return got == size ? NULL : pm_file_changed();
}

struct pm_error *pm_file_changed(void)
{
	return pm_error_new(
		PM_ESYSTEM,
		"the file changed while it was read; try again once nothing writes to it");
}

static struct pm_error *write_fully(int fd, const uint64_t *offset, const uint8_t *bytes,
				    size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t put =
			offset ? pwrite(fd, bytes + done, size - done, (off_t)(*offset + done)) :
				 write(fd, bytes + done, size - done);
		if (put >= 0)
			done += (size_t)put;
		else if (errno != EINTR)
			return pm_error_system(errno, "cannot write");
	}
	return NULL;
}

struct pm_error *pm_file_write(int fd, const void *bytes, size_t size)
{
	return write_fully(fd, NULL, bytes, size);
}

struct pm_error *pm_file_write_at(int fd, uint64_t offset, const void *bytes, size_t size)
{
	return write_fully(fd, &offset, bytes, size);
}

struct pm_error *pm_file_append(int fd, int from_fd, const char *name, uint64_t *out_size)
{
	struct stat status;
	ssize_t count = fstat(from_fd, &status) == 0 ? 1 : -1;
	off_t done = 0;
	while (count > 0 && done < status.st_size)
		count = sendfile(fd, from_fd, &done, (size_t)(status.st_size - done));
	*out_size = (uint64_t)done;
	return count < 0 ? pm_error_system(errno, "cannot copy %s", name) : NULL;
}

const char *pm_file_temporary_directory(void)
{
	const char *directory = secure_getenv("TMPDIR");
	if (directory && *directory)
		return directory;
	return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

struct pm_error *pm_file_open_temporary(int *out_fd)
{
	const char *directory = pm_file_temporary_directory();
	PM_SCOPED(pm_buffer) path = { 0 };
	pm_buffer_printf(&path, "%s/perfmill-XXXXXX", directory);
	pm_buffer_char(&path, '\0');
	PM_TRY(pm_buffer_check(&path));
	int fd = mkostemp((char *)path.data, O_CLOEXEC);
	if (fd < 0)
		return pm_error_system(errno, "cannot create a scratch file in %s (set TMPDIR)",
				       directory);
	unlink((char *)path.data);
	*out_fd = fd;
	return NULL;
}
