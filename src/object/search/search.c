#include "object/search/search.h"

#include "base/file.h"
#include "base/text.h"
#include "object/search/archive_members.h"
#include "object/search/cache_folders.h"
#include "os/root.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* Each has up to four files of two mappings: half of the 65,530 that a process may usually have. */
#define MAX_MAPPED_BINARIES 4096

#define MAX_SCAN_DEPTH 16
#define MAX_SCAN_ENTRIES 100000

struct pm_error *pm_search_init(struct pm_search *search, const struct pm_search_options *options,
				struct pm_notes *notes)
{
	*search = (struct pm_search){ .options = *options, .notes = notes };
	pm_once_init(&search->scan_once);
	if (options->symfs && !*options->symfs)
		search->options.symfs = NULL;
	const char *symfs = search->options.symfs;
	search->root = symfs ? symfs : "";
	pm_cache_folders(options->cache, symfs, &search->caches);
	return search->caches.failed ? pm_error_nomem() : NULL;
}

void pm_search_fini(struct pm_search *search)
{
	PM_VECTOR_EACH(archive, &search->archives)
		archive->members->free(archive->members);
	PM_VECTOR_FINI(&search->archives);
	pm_paths_fini(&search->caches);
	PM_VECTOR_FINI(&search->named_files);
	PM_VECTOR_FINI(&search->scanned_files);
	pm_arena_fini(&search->text);
	pm_once_fini(&search->scan_once);
}

struct pm_error *pm_search_add_archive(struct pm_search *search, const char *name,
				       struct pm_companions *members)
{
	const struct pm_search_archive archive = { pm_arena_printf(&search->text, "%s:/", name),
						   members };
	struct pm_error *error =
		archive.prefix ? PM_VECTOR_PUSH(&search->archives, archive) : pm_error_nomem();
	if (error)
		members->free(members);
	return error;
}

const char *pm_search_archive_prefix(const struct pm_search *search,
				     const struct pm_companions *members)
{
	PM_VECTOR_EACH(archive, &search->archives) {
		if (archive->members == members)
			return archive->prefix;
	}
	return NULL;
}

void pm_search_pass_over(struct pm_search *search, struct pm_error *error)
{
	if (pm_error_code(error) == PM_ENOMEM)
		atomic_store(&search->ran_out_of_memory, true);
	pm_error_free(error);
}

int pm_search_folder_length(const char *path)
{
	return (int)(pm_text_base_name(path) - path);
}

size_t pm_search_process_root_length(const char *path)
{
	if (!pm_text_starts_with(path, "/proc/"))
		return 0;
	const char *pid = path + strlen("/proc/");
	const char *rest = pid + strspn(pid, "0123456789");
	return pm_text_starts_with(rest, "/root/") ? (size_t)(rest - path) + strlen("/root") : 0;
}

/** Takes the first @root_length bytes of @path for its root. Sets nothing if no file is there. */
static struct pm_error *open_within(const char *path, size_t root_length, int *out_fd,
				    uint64_t *out_size)
{
	PM_AUTO_FREE char *root = strndup(path, root_length);
	PM_TRY_ALLOC(root);
	PM_AUTO_CLOSE int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	errno = 0;
	PM_AUTO_CLOSE int place_fd = pm_root_resolve(root_fd, root_fd, path + root_length);
	PM_TRY_ALLOC(errno != ENOMEM);
	if (place_fd < 0)
		return NULL;
	char place[32];
	snprintf(place, sizeof(place), "/proc/self/fd/%d", place_fd);
	return pm_only_out_of_memory(pm_file_open_regular(place, out_fd, out_size));
}

/** Damage gets a note, as callers take any failure to mean that the member is not there. */
static struct pm_error *open_member(const struct pm_search *search,
				    const struct pm_search_archive *archive, const char *path,
				    int *out_fd, uint64_t *out_size)
{
	struct pm_error *error =
		archive->members->open(archive->members, path + strlen(archive->prefix), out_fd);
	if (error && pm_error_code(error) != PM_ENOMEM)
		pm_notes_item(search->notes, PM_NOTE_DAMAGE, "cannot unpack part of an archive",
			      "%s", pm_error_message(error));
	PM_TRY(error);
	struct stat status;
	if (*out_fd < 0 || fstat(*out_fd, &status) != 0)
		return pm_error_system(ENOENT, "%s", path);
	*out_size = (uint64_t)status.st_size;
	return NULL;
}

struct pm_error *pm_search_open_file(const struct pm_search *search, const char *path, int *out_fd,
				     uint64_t *out_size)
{
	PM_VECTOR_EACH(archive, &search->archives) {
		if (pm_text_starts_with(path, archive->prefix))
			return open_member(search, archive, path, out_fd, out_size);
	}
	size_t process_length = pm_search_process_root_length(path);
	size_t length = strlen(search->root);
	if (process_length || !pm_text_starts_with(path, search->root) || path[length] != '/')
		length = process_length;
	*out_fd = -1;
	if (length)
		PM_TRY(open_within(path, length, out_fd, out_size));
	if (*out_fd >= 0)
		return NULL;
	if (process_length)
		return pm_error_system(ENOENT, "%s", path);
	/* A --symfs tree may also be made of links to this machine's files. */
	return pm_file_open_regular(path, out_fd, out_size);
}

enum pm_elf_holding pm_search_holding(const struct pm_search *search)
{
	if (search->loaded_binaries >= MAX_MAPPED_BINARIES)
		return PM_ELF_REOPENED;
	return search->options.copies_files ? PM_ELF_COPIED : PM_ELF_MAPPED;
}

struct pm_error *pm_search_open(struct pm_search *search, const char *path,
				struct pm_elf_file **out)
{
	PM_AUTO_CLOSE int fd = -1;
	uint64_t size = 0;
	PM_TRY(pm_search_open_file(search, path, &fd, &size));
	return pm_elf_file_from_fd(fd, size, path, pm_search_holding(search), out);
}

static void add_id_path(const char *folder, const char *subfolder, const struct pm_build_id *id,
			const char *suffix, struct pm_paths *paths)
{
	const struct pm_build_id_text text = pm_build_id_text(id);
	if (id->size)
		pm_paths_add(paths, "%s%s/.build-id/%.2s/%s%s", folder, subfolder, text.hex,
			     text.hex + 2, suffix);
}

void pm_search_add_archive_paths(const struct pm_search *search, const struct pm_build_id *id,
				 const char *suffix, struct pm_paths *paths)
{
	PM_VECTOR_EACH(archive, &search->archives)
		add_id_path(archive->prefix, PM_ARCHIVE_CACHE, id, suffix, paths);
}

void pm_search_add_id_paths(const struct pm_search *search, const struct pm_build_id *id,
			    const char *suffix, struct pm_paths *paths)
{
	pm_search_add_archive_paths(search, id, suffix, paths);
	for (size_t i = 0; i < search->options.debug_directory_count; i++)
		add_id_path(search->options.debug_directories[i], "", id, suffix, paths);
	PM_VECTOR_EACH(cache, &search->caches.list) {
		add_id_path(*cache, "/" PM_CACHE_ANNEX, id, suffix, paths);
		add_id_path(*cache, "", id, suffix, paths);
	}
	add_id_path(search->root, PM_SYSTEM_DEBUG_FOLDER, id, suffix, paths);
}

void pm_search_add_folder_paths(const struct pm_search *search, const char *path,
				const char *suffix, struct pm_paths *paths)
{
	for (size_t i = 0; i < search->options.debug_directory_count; i++) {
		const char *folder = search->options.debug_directories[i];
		if (path[0] == '/')
			pm_paths_add(paths, "%s%s%s", folder, path, suffix);
		pm_paths_add(paths, "%s/%s%s", folder, pm_text_base_name(path), suffix);
	}
}

static void remember_file(struct pm_search *search, const char *path)
{
	PM_AUTO(pm_elf_file) file = NULL;
	pm_search_pass_over(search, pm_elf_file_open(path, pm_search_holding(search), &file));
	if (!file || (!file->facts.build_id.size && !file->segment_count))
		return;
	struct pm_known_file known = { file->facts.build_id, pm_arena_string(&search->text, path) };
	pm_search_pass_over(search, known.path ? PM_VECTOR_PUSH(&search->scanned_files, known) :
						 pm_error_nomem());
}

/** Symbolic links to folders are not followed, and .build-id trees need no reading. */
static void scan_folder(struct pm_search *search, const char *folder, unsigned depth,
			size_t *entries_left)
{
	struct dirent **entries = NULL;
	int count = scandir(folder, &entries, NULL, alphasort);
	if (count < 0 && errno == ENOMEM)
		pm_search_pass_over(search, pm_error_nomem());
	for (int i = 0; i < count; i++) {
		PM_AUTO_FREE struct dirent *entry = entries[i];
		const char *name = entry->d_name;
		if (!*entries_left || pm_text_equal(name, ".") || pm_text_equal(name, "..") ||
		    pm_text_equal(name, ".build-id"))
			continue;
		--*entries_left;
		PM_SCOPED(pm_buffer) buffer = { 0 };
		pm_buffer_printf(&buffer, "%s/%s", folder, name);
		const char *path = pm_buffer_string(&buffer);
		pm_search_pass_over(search, pm_buffer_check(&buffer));
		struct stat status;
		if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode))
			remember_file(search, path);
		else if (depth < MAX_SCAN_DEPTH)
			scan_folder(search, path, depth + 1, entries_left);
	}
	free((void *)entries);
}

void pm_search_scan(struct pm_search *search)
{
	if (!pm_once_begin(&search->scan_once))
		return;
	for (size_t i = 0; i < search->options.debug_directory_count; i++) {
		const char *folder = search->options.debug_directories[i];
		size_t entries_left = MAX_SCAN_ENTRIES;
		scan_folder(search, folder, 0, &entries_left);
		if (!entries_left)
			pm_notes_add(search->notes, PM_NOTE_WARNING,
				     "only the first %d files of --debug-dir %s were searched; "
				     "name a smaller folder",
				     MAX_SCAN_ENTRIES, folder);
	}
	pm_once_end(&search->scan_once);
}

void pm_search_add_scanned_paths(struct pm_search *search, const struct pm_build_id *id,
				 struct pm_paths *paths)
{
	if (!id->size)
		return;
	pm_search_scan(search);
	/* A fingerprint takes too long to work out for every file beforehand. */
	PM_VECTOR_EACH(known, &search->scanned_files) {
		if (known->build_id.size ? pm_build_id_matches(&known->build_id, id) :
					   pm_build_id_is_fingerprint(id))
			pm_paths_add(paths, "%s", known->path);
	}
}
