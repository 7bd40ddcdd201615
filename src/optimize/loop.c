#include "optimize/loop.h"

#include "base/file.h"
#include "base/output.h"
#include "optimize/hook/protocol.h"
#include "os/folder.h"
#include "os/own_library.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define COPY_BYTES PM_MIB

const char *pm_loop_text(struct pm_loop *loop, const char *format, ...)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	va_list arguments;
	va_start(arguments, format);
	pm_buffer_vprintf(&text, format, arguments);
	va_end(arguments);
	const char *copy = pm_arena_string(&loop->arena, pm_buffer_string(&text));
	loop->is_out_of_memory |= !copy || text.failed;
	return copy ? copy : "";
}

void pm_loop_say(struct pm_loop *loop, const char *format, ...)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	va_list arguments;
	va_start(arguments, format);
	pm_buffer_vprintf(&text, format, arguments);
	va_end(arguments);
	pm_notes_add(loop->host->notes, PM_NOTE_SUMMARY, "%s", pm_buffer_string(&text));
	loop->host->show_notes(loop->host->context);
}

const char *pm_loop_scratch_path(struct pm_loop *loop, const char *ending)
{
	return pm_loop_text(loop, "%s/%u%s", loop->scratch, ++loop->files_named, ending);
}

static struct pm_error *make_folder(const char *path)
{
	if ((mkdir(path, ACCESSPERMS) != 0 && errno != EEXIST) || access(path, W_OK | X_OK) != 0)
		return pm_error_system(errno, "cannot write to the folder %s", path);
	return NULL;
}

static struct pm_error *resolve(struct pm_loop *loop, const char *path, const char **out)
{
	PM_AUTO_FREE char *real = realpath(path, NULL);
	if (!real)
		return pm_error_system(errno, "%s", path);
	*out = pm_loop_text(loop, "%s", real);
	return NULL;
}

struct pm_error *pm_loop_init(struct pm_loop *loop)
{
	PM_TRY(pm_own_command_find(&loop->arena, &loop->perfmill));
	PM_TRY(pm_own_library_find(PM_HOOK_FILE_NAME, &loop->arena, &loop->hook));
	PM_TRY(make_folder(loop->options->folder));
	PM_TRY(resolve(loop, loop->options->folder, &loop->folder));
	PM_TRY(pm_folder_make_temporary(&loop->scratch));
	loop->log = pm_loop_scratch_path(loop, ".log");
	return NULL;
}

void pm_loop_fini(struct pm_loop *loop)
{
	if (loop->scratch)
		pm_folder_remove(loop->scratch);
	free(loop->scratch);
	PM_VECTOR_FINI(&loop->variables);
	PM_VECTOR_FINI(&loop->linked);
	PM_VECTOR_FINI(&loop->replaced);
	pm_arena_fini(&loop->arena);
}

struct pm_error *pm_copy_file(const char *from, const char *to, unsigned flags)
{
	PM_AUTO_CLOSE int fd = -1;
	PM_AUTO(pm_output) output = NULL;
	PM_AUTO_FREE uint8_t *bytes = malloc(COPY_BYTES);
	PM_TRY_ALLOC(bytes);
	PM_TRY(pm_file_open_regular(from, &fd, NULL));
	PM_TRY(pm_output_open(to, flags, &output));
	for (size_t size = COPY_BYTES; size == COPY_BYTES;) {
		PM_TRY(pm_file_read(fd, bytes, COPY_BYTES, &size));
		PM_TRY(pm_output_write(output, bytes, size));
	}
	return pm_output_commit(output);
}

struct pm_error *pm_loop_keep(struct pm_loop *loop, const char *from, const char *name,
			      const char **out_path)
{
	const char *path = pm_loop_text(loop, "%s/%s", loop->folder, name);
	PM_TRY(make_folder(loop->folder)); /* a command may have cleaned it away */
	if (rename(path, pm_loop_text(loop, "%s.old", path)) == 0)
		PM_TRY(PM_VECTOR_PUSH(&loop->replaced, path));
	else if (errno != ENOENT)
		return pm_error_system(errno, "cannot set %s aside", path);
	PM_TRY(pm_copy_file(from, path, 0));
	*out_path = path;
	return NULL;
}

struct pm_error *pm_loop_undo_keeping(struct pm_loop *loop)
{
	while (loop->replaced.count) {
		const char *path = loop->replaced.items[--loop->replaced.count];
		if (rename(pm_loop_text(loop, "%s.old", path), path) != 0)
			return pm_error_system(errno, "cannot put %s.old back", path);
	}
	return NULL;
}
