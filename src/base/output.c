#include "base/output.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRAIN_BYTES (256 * PM_KIB)
#define MAX_LINKS_FOLLOWED 40

enum method { DIRECT, RENAME, COPY_IN, PUBLISHED };

struct pm_output {
	char *name;	 /* for messages */
	char *target;	 /* the path, with symbolic links followed */
	char *temporary; /* the staged file's name, while it has one */
	enum method method;
	int fd;
	uint64_t size;
};

static struct pm_error *failure(const struct pm_output *output, int number)
{
	return pm_error_system(number, "%s: cannot write", output->name);
}

static int directory_length(const char *path)
{
	return (int)(pm_text_base_name(path) - path);
}

/** Renaming over a link would replace the link, where the user means the file behind it. */
static struct pm_error *follow_links(struct pm_output *output)
{
	for (int followed = 0; followed < MAX_LINKS_FOLLOWED; followed++) {
		char link[PATH_MAX];
		ssize_t length = readlink(output->target, link, sizeof(link));
		if (length <= 0)
			return NULL;
		char *next;
		PM_TRY_ALLOC(asprintf(&next, "%.*s%.*s",
				      link[0] == '/' ? 0 : directory_length(output->target),
				      output->target, (int)length, link) >= 0);
		free(output->target);
		output->target = next;
	}
	return failure(output, ELOOP);
}

static struct pm_error *choose_temporary_name(const struct pm_output *output, char **out)
{
	unsigned long long random;
	if (getrandom(&random, sizeof(random), 0) != sizeof(random))
		return failure(output, errno);
	char *name;
	PM_TRY_ALLOC(asprintf(&name, "%.*s.perfmill-%016llx", directory_length(output->target),
			      output->target, random) >= 0);
	*out = name;
	return NULL;
}

static struct pm_error *stage(struct pm_output *output, mode_t mode)
{
	PM_AUTO_FREE char *directory =
		strndup(output->target, (size_t)directory_length(output->target));
	PM_TRY_ALLOC(directory);
	/* A nameless file gets its name through /proc, and not every file system has them. */
	if (access("/proc/self/fd", X_OK) == 0)
		output->fd =
			open(*directory ? directory : ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	if (output->fd >= 0)
		return NULL;
	PM_AUTO_FREE char *name = NULL;
	PM_TRY(choose_temporary_name(output, &name));
	output->fd = open(name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
	if (output->fd < 0)
		return failure(output, errno);
	output->temporary = PM_MOVE(name);
	return NULL;
}

static struct pm_error *open_path(struct pm_output *output, unsigned flags)
{
	struct stat old;
	bool exists = stat(output->target, &old) == 0;
	if (!exists && errno != ENOENT)
		return failure(output, errno);
	if (exists && !S_ISREG(old.st_mode)) {
		output->fd = open(output->target, O_WRONLY | O_CLOEXEC | O_NOCTTY);
		return output->fd < 0 ? failure(output, errno) : NULL;
	}
	if (exists && access(output->target, W_OK) != 0)
		return failure(output, errno);
	if (exists && (flags & PM_OUTPUT_IN_PLACE)) {
		output->method = COPY_IN;
		return pm_file_open_temporary(&output->fd);
	}
	output->method = RENAME;
	PM_TRY(follow_links(output));
	PM_TRY(stage(output, flags & PM_OUTPUT_PRIVATE ? 0600 : 0666));
	/* Best effort: some file systems have no modes. */
	if (exists && !(flags & PM_OUTPUT_PRIVATE))
		(void)fchmod(output->fd, old.st_mode & 0777);
	return NULL;
}

struct pm_error *pm_output_open(const char *path, unsigned flags, struct pm_output **out)
{
	if (!*path)
		return pm_error_new(PM_EUSAGE, "the output's name is empty");
	bool is_standard = pm_text_equal(path, "-") || pm_text_equal(path, "/dev/stdout");
	PM_AUTO(pm_output) output = calloc(1, sizeof(*output));
	PM_TRY_ALLOC(output);
	output->fd = -1;
	PM_TRY_ALLOC(output->name = strdup(is_standard ? "standard output" : path));
	PM_TRY_ALLOC(output->target = strdup(path));
	if (!is_standard)
		PM_TRY(open_path(output, flags));
	else if ((output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)) < 0)
		return failure(output, errno);
	*out = PM_MOVE(output);
	return NULL;
}

struct pm_error *pm_output_open_scratch(struct pm_output **out)
{
	PM_AUTO(pm_output) output = malloc(sizeof(*output));
	PM_TRY_ALLOC(output);
	*output = (struct pm_output){ .method = COPY_IN, .fd = -1 };
	PM_TRY_ALLOC(output->name = strdup(pm_file_temporary_directory()));
	PM_TRY(pm_file_open_temporary(&output->fd));
	*out = PM_MOVE(output);
	return NULL;
}

struct pm_error *pm_output_write(struct pm_output *output, const void *bytes, size_t size)
{
	PM_TRY(pm_error_wrap(pm_file_write(output->fd, bytes, size), "%s", output->name));
	output->size += size;
	return NULL;
}

struct pm_error *pm_output_flush(struct pm_output *output, struct pm_buffer *buffer)
{
	PM_TRY(pm_buffer_check(buffer));
	PM_TRY(pm_output_write(output, buffer->data, buffer->size));
	buffer->size = 0;
	return NULL;
}

struct pm_error *pm_output_drain(struct pm_output *output, struct pm_buffer *buffer)
{
	return buffer->size >= DRAIN_BYTES ? pm_output_flush(output, buffer) :
					     pm_buffer_check(buffer);
}

bool pm_output_is_seekable(const struct pm_output *output)
{
	return output->method != DIRECT;
}

struct pm_error *pm_output_write_at(struct pm_output *output, uint64_t offset, const void *bytes,
				    size_t size)
{
	return pm_error_wrap(pm_file_write_at(output->fd, offset, bytes, size), "%s", output->name);
}

uint64_t pm_output_size(const struct pm_output *output)
{
	return output->size;
}

int pm_output_descriptor(const struct pm_output *output)
{
	return output->fd;
}

static struct pm_error *name_staged_file(struct pm_output *output)
{
	if (output->temporary)
		return NULL;
	PM_AUTO_FREE char *name = NULL;
	PM_TRY(choose_temporary_name(output, &name));
	char nameless[32];
	snprintf(nameless, sizeof(nameless), "/proc/self/fd/%d", output->fd);
	if (linkat(AT_FDCWD, nameless, AT_FDCWD, name, AT_SYMLINK_FOLLOW) != 0)
		return failure(output, errno);
	output->temporary = PM_MOVE(name);
	return NULL;
}

static struct pm_error *rename_into_place(struct pm_output *output)
{
	if (rename(output->temporary, output->target) != 0)
		return failure(output, errno);
	free(PM_MOVE(output->temporary));
	return NULL;
}

/** Network file systems report a full disk only at close. */
static struct pm_error *close_file(struct pm_output *output)
{
	return close(pm_file_move(&output->fd)) != 0 ? failure(output, errno) : NULL;
}

struct pm_error *pm_output_publish(struct pm_output *output)
{
	if (output->method != RENAME)
		return NULL;
	PM_TRY(name_staged_file(output));
	PM_TRY(rename_into_place(output));
	output->method = PUBLISHED;
	return NULL;
}

static struct pm_error *copy_into_place(struct pm_output *output)
{
	struct stat staged;
	PM_AUTO_CLOSE int target = open(output->target, O_WRONLY | O_CLOEXEC);
	if (target < 0 || fstat(output->fd, &staged) != 0)
		return failure(output, errno);
	/* Claim the space first, so that a full disk leaves the old contents alone. */
	if (staged.st_size && fallocate(target, FALLOC_FL_KEEP_SIZE, 0, staged.st_size) != 0 &&
	    (errno == ENOSPC || errno == EDQUOT))
		return failure(output, errno);
	uint8_t bytes[64 * PM_KIB];
	size_t got = 1;
	for (uint64_t offset = 0; got; offset += got) {
		PM_TRY(pm_file_read_at(output->fd, offset, bytes, sizeof(bytes), &got));
		PM_TRY(pm_error_wrap(pm_file_write(target, bytes, got), "%s", output->name));
	}
	if (ftruncate(target, staged.st_size) != 0 || close(pm_file_move(&target)) != 0)
		return failure(output, errno);
	return NULL;
}

struct pm_error *pm_output_commit(struct pm_output *output)
{
	if (output->method == PUBLISHED)
		return close_file(output);
	if (output->method == RENAME) {
		PM_TRY(name_staged_file(output));
		PM_TRY(close_file(output));
		return rename_into_place(output);
	}
	return output->method == COPY_IN ? copy_into_place(output) : NULL;
}

void pm_output_close(struct pm_output *output)
{
	if (!output)
		return;
	pm_file_close(&output->fd);
	if (output->temporary)
		unlink(output->temporary);
	free(output->temporary);
	free(output->target);
	free(output->name);
	free(output);
}

struct pm_error *pm_output_save(const char *path, unsigned flags, struct pm_buffer *buffer)
{
	PM_AUTO(pm_output) output = NULL;
	PM_TRY(pm_output_open(path, flags, &output));
	PM_TRY(pm_output_flush(output, buffer));
	return pm_output_commit(output);
}
