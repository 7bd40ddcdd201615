#include "record/cache/held_files.h"
#include "object/elf/open.h"

#include "base/file.h"
#include "machine/pins.h"
#include "object/elf/fingerprint.h"
#include "object/search/cache_folders.h"
#include "resolve/jit.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* A process may end before its record is read, and a later one may map the same file. */
#define MAX_TRIES 8

static bool may_hold_more(const struct pm_held_files *files)
{
	struct rlimit limit;
	return getrlimit(RLIMIT_NOFILE, &limit) == 0 && files->held_count < limit.rlim_cur / 4;
}

int pm_held_file_open(struct pm_held_file *file)
{
	if (file->fd >= 0)
		return fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	int fd = pm_mapping_open(&file->module);
	struct stat status;
	if (fd >= 0 && !file->modified.tv_sec && fstat(fd, &status) == 0)
		file->modified = status.st_mtim;
	return fd;
}

static bool has_our_root(int32_t pid)
{
	PM_AUTO_CLOSE int fd = pm_live_process_open_folder(pid, "/tmp");
	struct stat theirs;
	struct stat ours;
	return fd >= 0 && fstat(fd, &theirs) == 0 && stat("/tmp", &ours) == 0 &&
	       theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

static struct pm_error *notice_jit(struct pm_held_files *files, int32_t pid,
				   struct pm_build_id_table *table)
{
	struct pm_map_entry *seen = pm_map_entry(&files->jit_pids, (uint32_t)pid);
	PM_TRY_ALLOC(seen);
	if (seen->number++)
		return NULL;
	uint8_t random[PM_BUILD_ID_MAX];
	if (!files->jit_files_id.size && getrandom(random, sizeof(random), 0) == sizeof(random)) {
		files->jit_files_id = pm_build_id_from(random, sizeof(random));
		pm_build_id_table_add(table, PM_JIT_FILES_NAME, &files->jit_files_id, PM_MODE_USER);
	}
	struct pm_contained_jit jit;
	if (!may_hold_more(files) || !pm_live_process_read(pid, &jit.process) ||
	    (jit.process.inner_pid == pid && has_our_root(pid)))
		return NULL;
	PM_TRY(PM_VECTOR_RESERVE(&files->contained_jits, files->contained_jits.count + 1));
	PM_SCOPED(pm_buffer) folder = { 0 };
	pm_live_process_map_directory(pid, &folder);
	jit.folder_fd = pm_live_process_open_folder(pid, pm_buffer_string(&folder));
	files->held_count++;
	return PM_VECTOR_PUSH(&files->contained_jits, jit);
}

static struct pm_error *find_file(struct pm_held_files *files, const struct pm_module *module,
				  struct pm_held_file **out)
{
	PM_SCOPED(pm_buffer) key = { 0 };
	pm_buffer_bytes(&key, module->path, strlen(module->path) + 1);
	pm_pin_put_name(module, &key);
	pm_buffer_bytes(&key, &module->build_id, sizeof(module->build_id));
	PM_TRY(pm_buffer_check(&key));
	PM_TRY(PM_VECTOR_RESERVE(&files->files, files->files.count + 1));
	uint32_t number;
	PM_TRY(pm_interner_add(&files->keys, key.data, key.size, &number));
	*out = &files->files.items[number];
	if (number == files->files.count) {
		files->files.count++;
		**out = (struct pm_held_file){ .module = *module, .fd = -1 };
		(*out)->module.path = pm_interner_string(&files->keys, number);
	}
	return NULL;
}

/** perf's table holds one build id for a path. Further builds get a pin: see machine/pins.h. */
static void list_file(const struct pm_module *module, struct pm_build_id_table *table)
{
	if (pm_build_id_table_has_other(table, module->path, &module->build_id))
		pm_pin_pack(&table->section, module, &module->build_id);
	else
		pm_build_id_table_add(table, module->path, &module->build_id, PM_MODE_USER);
}

struct pm_error *pm_held_files_add(struct pm_held_files *files, const struct pm_module *module,
				   struct pm_build_id_table *table)
{
	bool is_file = module->path[0] == '/' && (module->inode || module->build_id.size);
	bool may_be_jit = is_file ? pm_jit_may_name(module) : module->path[0] != '[';
	if (files->holds_jit_files && (may_be_jit || pm_jit_is_dump_path(module->path)))
		PM_TRY(notice_jit(files, module->pid, table));
	if (!is_file || (module->build_id.size && !files->holds_all))
		return NULL;
	struct pm_held_file *file;
	PM_TRY(find_file(files, module, &file));
	if (file->tries == MAX_TRIES)
		return NULL;
	file->module.pid = module->pid;
	PM_AUTO_CLOSE int fd = pm_held_file_open(file);
	file->tries = fd < 0 ? file->tries + 1 : MAX_TRIES;
	if (!file->module.build_id.size) {
		file->module.build_id =
			fd < 0 ? pm_build_id_in_memory(module) : pm_build_id_of_file(fd);
		if (file->module.build_id.size)
			list_file(&file->module, table);
	}
	if (fd >= 0 && (files->holds_all || !file->module.build_id.size) && may_hold_more(files)) {
		file->fd = pm_file_move(&fd);
		files->held_count++;
	}
	return NULL;
}

static struct pm_error *take_fingerprint(struct pm_held_file *file, struct pm_build_id_table *table)
{
	PM_AUTO_CLOSE int fd = pm_held_file_open(file);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) != 0)
		return NULL;
	PM_AUTO(pm_elf_file) elf = NULL;
	PM_TRY(pm_only_out_of_memory(pm_elf_file_from_fd(fd, (uint64_t)status.st_size,
							 file->module.path, PM_ELF_MAPPED, &elf)));
	if (!elf)
		return NULL;
	bool is_unchanged = memcmp(&status.st_mtim, &file->modified, sizeof(file->modified)) == 0;
	const struct pm_build_id id = is_unchanged ? pm_elf_file_id(elf) : pm_pin_of_stale_path();
	if (id.size)
		pm_pin_pack(&table->section, &file->module, &id);
	if (is_unchanged)
		file->module.build_id = id;
	return NULL;
}

struct pm_error *pm_held_files_finish(struct pm_held_files *files, struct pm_build_id_table *table)
{
	PM_VECTOR_EACH(file, &files->files) {
		if (!file->module.build_id.size)
			PM_TRY(take_fingerprint(file, table));
	}
	return NULL;
}

void pm_held_files_fini(struct pm_held_files *files)
{
	PM_VECTOR_EACH(file, &files->files)
		pm_file_close(&file->fd);
	PM_VECTOR_EACH(jit, &files->contained_jits)
		pm_file_close(&jit->folder_fd);
	PM_VECTOR_FINI(&files->files);
	PM_VECTOR_FINI(&files->contained_jits);
	pm_map_fini(&files->jit_pids);
	pm_interner_fini(&files->keys);
}
