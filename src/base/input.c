#include "base/input.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define COPY_BYTES (256 * PM_KIB)

struct pm_error *pm_input_byte_order_mark(const struct pm_input *input, struct pm_utf16 *utf16,
					  size_t *out_size)
{
	const char *rest = (const char *)input->head;
	if (pm_text_skip(&rest, "\xff\xfe"))
		PM_TRY(pm_utf16_init(utf16, "UTF-16LE"));
	else if (pm_text_skip(&rest, "\xfe\xff"))
		PM_TRY(pm_utf16_init(utf16, "UTF-16BE"));
	else
		pm_text_skip(&rest, "\xef\xbb\xbf");
	*out_size = (size_t)(rest - (const char *)input->head);
	return NULL;
}

/** Done once on opening, so that telling the kind of an input cannot fail. */
static struct pm_error *decode_head(struct pm_input *input)
{
	PM_SCOPED(pm_utf16) utf16 = { 0 };
	PM_SCOPED(pm_buffer) decoded = { 0 };
	size_t mark;
	PM_TRY(pm_input_byte_order_mark(input, &utf16, &mark));
	const char *text = (const char *)input->head + mark;
	size_t size = input->head_size - mark;
	if (utf16.converter) {
		pm_utf16_put(&utf16, text, size, &decoded);
		PM_TRY(pm_buffer_to_string(&decoded, &text));
		size = decoded.size;
	}
	char *end = input->text_head.text;
	for (size_t i = 0; i < size; i++) {
		if (text[i] != '\r')
			*end++ = text[i];
		else if (text[i + 1] != '\n')
			*end++ = '\n';
	}
	input->text_head.size = (size_t)(end - input->text_head.text);
	return NULL;
}

struct pm_error *pm_input_adopt(int fd, const char *name, struct pm_input **out)
{
	PM_AUTO_CLOSE int owned = fd;
	PM_AUTO(pm_input) input = calloc(1, sizeof(*input));
	PM_TRY_ALLOC(input);
	input->fd = pm_file_move(&owned);
	PM_TRY_ALLOC(input->name = strdup(name));
	struct stat status;
	if (fstat(fd, &status) != 0)
		return pm_error_system(errno, "%s", name);
	input->is_directory = S_ISDIR(status.st_mode);
	input->is_seekable = S_ISREG(status.st_mode);
	input->size = input->is_seekable ? (uint64_t)status.st_size : 0;
	/* A file without links is a scratch copy, whose time is not that of its data. */
	if (input->is_seekable && status.st_nlink && status.st_mtime > 0 &&
	    status.st_mtime < INT64_MAX / (int64_t)PM_NS_PER_SECOND)
		input->written_at_ns = (int64_t)status.st_mtime * (int64_t)PM_NS_PER_SECOND +
				       status.st_mtim.tv_nsec;
	struct pm_error *error = NULL;
	if (input->is_seekable) {
		error = pm_file_read_at(fd, 0, input->head, PM_INPUT_HEAD_BYTES, &input->head_size);
	} else if (!input->is_directory) {
		/* A larger pipe means fewer wake-ups; where it is refused, the default works. */
		(void)fcntl(fd, F_SETPIPE_SZ, (int)PM_MIB);
		error = pm_file_read(fd, input->head, PM_INPUT_HEAD_BYTES, &input->head_size);
	}
	PM_TRY(pm_error_wrap(error ? error : decode_head(input), "%s", name));
	*out = PM_MOVE(input);
	return NULL;
}

struct pm_error *pm_input_open(const char *path, struct pm_input **out)
{
	bool is_standard = pm_text_equal(path, "-");
	const char *name = is_standard ? "standard input" : path;
	int fd = is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) :
			       open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return pm_error_system(errno, "%s", name);
	return pm_input_adopt(fd, name, out);
}

struct pm_error *pm_input_from_source(struct pm_input_source *source, const char *name,
				      struct pm_input **out)
{
	PM_AUTO(pm_input) input = calloc(1, sizeof(*input));
	if (!input) {
		source->free(source);
		return pm_error_nomem();
	}
	input->fd = -1;
	input->source = source;
	PM_TRY_ALLOC(input->name = strdup(name));
	PM_TRY(source->read(source, input->head, PM_INPUT_HEAD_BYTES, &input->head_size));
	PM_TRY(decode_head(input));
	*out = PM_MOVE(input);
	return NULL;
}

struct pm_error *pm_input_reopen(const struct pm_input *input, struct pm_input **out)
{
	int fd = fcntl(input->fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return pm_error_system(errno, "cannot read it again");
	PM_TRY(pm_input_adopt(fd, input->name, out));
	(*out)->is_directory = input->is_directory;
	(*out)->written_at_ns = input->written_at_ns;
	(*out)->companions = input->companions;
	(*out)->borrows_companions = true;
	return NULL;
}

struct pm_error *pm_input_open_beside(const struct pm_input *input, const char *name, int *out_fd)
{
	*out_fd = -1;
	if (input->companions)
		return input->companions->open(input->companions, name, out_fd);
	if (!input->is_directory)
		return NULL;
	PM_SCOPED(pm_buffer) path = { 0 };
	pm_buffer_printf(&path, "%s/%s", input->name, name);
	const char *text = pm_buffer_string(&path);
	PM_TRY(pm_buffer_check(&path));
	return pm_only_out_of_memory(pm_file_open_regular(text, out_fd, NULL));
}

struct pm_error *pm_input_move(struct pm_input *input, struct pm_input **out)
{
	PM_AUTO_FREE char *name = strdup(input->name);
	PM_AUTO_FREE struct pm_input *moved = malloc(sizeof(*moved));
	PM_TRY_ALLOC(name && moved);
	*moved = *input;
	moved->name = PM_MOVE(name);
	*input = (struct pm_input){ .name = input->name, .fd = -1 };
	*out = PM_MOVE(moved);
	return NULL;
}

static void close_stream(struct pm_input *input)
{
	if (input->source)
		input->source->free(input->source);
	input->source = NULL;
	pm_file_close(&input->fd);
}

void pm_input_close(struct pm_input *input)
{
	if (!input)
		return;
	if (input->companions && !input->borrows_companions)
		input->companions->free(input->companions);
	close_stream(input);
	free(input->name);
	free(input);
}

struct pm_error *pm_input_read(struct pm_input *input, void *bytes, size_t size, size_t *out_size)
{
	size_t from_head = 0;
	if (input->position < input->head_size) {
		from_head = PM_MIN(size, input->head_size - input->position);
		memcpy(bytes, input->head + input->position, from_head);
		input->position += from_head;
	}
	uint8_t *rest = (uint8_t *)bytes + from_head;
	size_t got;
	if (input->is_seekable)
		PM_TRY(pm_file_read_at(input->fd, input->position, rest, size - from_head, &got));
	else if (input->source)
		PM_TRY(input->source->read(input->source, rest, size - from_head, &got));
	else
		PM_TRY(pm_file_read(input->fd, rest, size - from_head, &got));
	input->position += got;
	if (from_head + got < size && input->position < input->size)
		return pm_error_new(PM_ESYSTEM, "the file shrank while it was read; "
						"try again once nothing writes to it");
	*out_size = from_head + got;
	return NULL;
}

struct pm_error *pm_input_read_rest(struct pm_input *input, uint64_t limit_bytes,
				    struct pm_buffer *out)
{
	while (input->size <= limit_bytes && input->position <= limit_bytes) {
		uint8_t *room = pm_buffer_room(out, COPY_BYTES);
		PM_TRY_ALLOC(room);
		size_t got;
		PM_TRY(pm_input_read(input, room, COPY_BYTES, &got));
		if (!got)
			return NULL;
		out->size += got;
	}
	return pm_error_new(PM_ELIMIT, "larger than the limit of %" PRIu64 " MiB for its kind",
			    limit_bytes / PM_MIB);
}

static struct pm_error *write_scratch(int fd, const void *bytes, size_t size)
{
	return pm_error_wrap(pm_file_write(fd, bytes, size), "scratch file in %s (set TMPDIR)",
			     pm_file_temporary_directory());
}

struct pm_error *pm_input_make_seekable(struct pm_input *input)
{
	return pm_input_rewind(input, &(struct pm_buffer){ 0 });
}

struct pm_error *pm_input_rewind(struct pm_input *input, const struct pm_buffer *consumed)
{
	if (input->is_seekable || input->is_directory)
		return NULL;
	PM_AUTO_CLOSE int scratch = -1;
	PM_TRY(pm_file_open_temporary(&scratch));
	PM_AUTO_FREE uint8_t *bytes = malloc(COPY_BYTES);
	PM_TRY_ALLOC(bytes);
	PM_TRY(write_scratch(scratch, consumed->data, consumed->size));
	for (size_t got = 1; got;) {
		PM_TRY(pm_input_read(input, bytes, COPY_BYTES, &got));
		PM_TRY(write_scratch(scratch, bytes, got));
	}
	close_stream(input);
	input->fd = pm_file_move(&scratch);
	input->is_seekable = true;
	input->size = input->position;
	input->position = 0;
	return NULL;
}
