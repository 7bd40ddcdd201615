#include "collect/symbol_files.h"

#include "base/file.h"
#include "os/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_BINARIES 512
/* The target chooses these sizes, and a sparse file of any size costs it nothing. */
#define MAX_MAP_BYTES PM_GIB
#define MAX_CODE_BYTES (4 * PM_GIB) /* of a jitdump or a binary */

void pm_symbol_files_init(struct pm_symbol_files *files, int32_t pid, int directory_fd)
{
	*files = (struct pm_symbol_files){ .pid = pid, .directory_fd = directory_fd };
	for (size_t format = 0; format < PM_JIT_FORMAT_COUNT; format++)
		files->jit[format] = (struct pm_file_copy){ -1, -1 };
}

static void open_jit_file(struct pm_file_copy *file, const struct pm_live_process *process,
			  const char *path)
{
	PM_AUTO_CLOSE int fd =
		file->source_fd < 0 ? pm_live_process_open_file(process->pid, path) : -1;
	struct stat status;
	if (fd >= 0 && fstat(fd, &status) == 0 &&
	    !pm_live_process_disowns(process, status.st_mtime, status.st_uid))
		file->source_fd = pm_file_move(&fd);
}

static struct pm_error *open_binary(struct pm_symbol_files *files, const char *path)
{
	uint32_t id;
	size_t count = files->binary_fds.count;
	if (count == MAX_BINARIES ||
	    pm_interner_find(&files->binary_paths, path, strlen(path), &id))
		return NULL;
	PM_AUTO_CLOSE int fd = pm_live_process_open_file(files->pid, path);
	struct stat theirs;
	struct stat ours;
	if (fd >= 0 && fstat(fd, &theirs) == 0 && stat(path, &ours) == 0 &&
	    theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino)
		pm_file_close(&fd);
	PM_TRY(PM_VECTOR_RESERVE(&files->binary_fds, count + 1));
	PM_TRY(pm_interner_add_string(&files->binary_paths, path, &id));
	files->binary_fds.items[files->binary_fds.count++] = pm_file_move(&fd);
	return NULL;
}

struct pm_error *pm_symbol_files_find(struct pm_symbol_files *files,
				      const struct pm_live_process *process, bool wants_binaries)
{
	PM_SCOPED(pm_maps) maps = pm_maps_read(process->pid);
	for (const char *path; (path = pm_maps_next_code_file(&maps));) {
		if (pm_jit_is_dump_path(path))
			open_jit_file(&files->jit[PM_JIT_DUMP], process, path);
		else if (wants_binaries && !pm_text_ends_with(path, ".dll"))
			PM_TRY(open_binary(files, path));
	}
	/* .NET may have unmapped its jitdump, which is then still found beside its map. */
	for (enum pm_jit_format format = 0; format < PM_JIT_FORMAT_COUNT; format++) {
		PM_SCOPED(pm_buffer) path = { 0 };
		pm_live_process_map_directory(process->pid, &path);
		pm_buffer_printf(&path, "/%s", pm_jit_file_name(format, process->inner_pid).text);
		open_jit_file(&files->jit[format], process, pm_buffer_string(&path));
	}
	return NULL;
}

static struct pm_error *copy_rest(struct pm_file_copy *file, int directory_fd, const char *name,
				  uint64_t limit_bytes)
{
	struct stat status;
	if (file->source_fd < 0 || fstat(file->source_fd, &status) != 0)
		return NULL;
	uint64_t size = (uint64_t)status.st_size;
	if (size < file->copied_bytes) {
		/* The runtime has begun the file again. */
		pm_file_close(&file->copy_fd);
		file->copied_bytes = 0;
	}
	if (file->copy_fd < 0)
		file->copy_fd =
			openat(directory_fd, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	/* The copy stays, even if empty, so that the original is not read in its place. */
	if (size > limit_bytes) {
		pm_file_close(&file->source_fd);
		return pm_error_new(
			PM_ELIMIT,
			"%s is larger than %" PRIu64 " GiB, so only its first %" PRIu64
			" bytes are kept and frames may lack names; restart the process "
			"for a smaller one",
			name, limit_bytes / PM_GIB, file->copied_bytes);
	}
	for (ssize_t count = 1; count && file->copied_bytes < size;) {
		off_t offset = (off_t)file->copied_bytes;
		count = file->copy_fd < 0 ? -1 :
					    sendfile(file->copy_fd, file->source_fd, &offset,
						     PM_MIN(size - file->copied_bytes, PM_GIB));
		if (count < 0) {
			struct pm_error *error =
				pm_error_system(errno, "cannot keep all of %s", name);
			pm_file_close(&file->source_fd);
			return error;
		}
		file->copied_bytes += (uint64_t)count;
	}
	return NULL;
}

struct pm_error *pm_symbol_files_copy(struct pm_symbol_files *files)
{
	struct pm_error *error = NULL;
	for (enum pm_jit_format format = 0; format < PM_JIT_FORMAT_COUNT; format++)
		error = pm_error_first(
			error, copy_rest(&files->jit[format], files->directory_fd,
					 pm_jit_file_name(format, files->pid).text,
					 format == PM_JIT_MAP ? MAX_MAP_BYTES : MAX_CODE_BYTES));
	return error;
}

struct pm_error *pm_symbol_files_copy_binaries(struct pm_symbol_files *files)
{
	for (uint32_t id = 0; id < files->binary_fds.count; id++) {
		PM_SCOPED(pm_buffer) name = { 0 };
		pm_buffer_printf(&name, PM_BINARIES_FOLDER "/%s",
				 pm_text_base_name(pm_interner_string(&files->binary_paths, id)));
		if (faccessat(files->directory_fd, pm_buffer_string(&name), F_OK, 0) == 0)
			continue;
		struct pm_file_copy file = { pm_file_move(&files->binary_fds.items[id]), -1 };
		struct pm_error *error = copy_rest(&file, files->directory_fd,
						   pm_buffer_string(&name), MAX_CODE_BYTES);
		pm_file_close(&file.source_fd);
		pm_file_close(&file.copy_fd);
		PM_TRY(error);
	}
	return NULL;
}

void pm_symbol_files_fini(struct pm_symbol_files *files)
{
	for (size_t format = 0; format < PM_JIT_FORMAT_COUNT; format++) {
		pm_file_close(&files->jit[format].source_fd);
		pm_file_close(&files->jit[format].copy_fd);
	}
	PM_VECTOR_EACH(fd, &files->binary_fds)
		pm_file_close(fd);
	PM_VECTOR_FINI(&files->binary_fds);
	pm_interner_fini(&files->binary_paths);
}
