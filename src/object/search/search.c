#include "object/search/search.h"

#include "base/file.h"
#include "base/text.h"
#include "object/elf/fingerprint.h"
#include "object/search/archive_members.h"
#include "object/search/cache_folders.h"
#include "object/search/debuginfod.h"
#include "os/root.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zlib.h>

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"
#define MAX_SCAN_DEPTH 16
#define MAX_SCAN_ENTRIES 100000

void pm_paths_add(struct pm_paths *paths, const char *format, ...)
{
	PM_SCOPED(pm_buffer) path = { 0 };
	va_list arguments;
	va_start(arguments, format);
	pm_buffer_vprintf(&path, format, arguments);
	va_end(arguments);
	const char *copy = pm_arena_string(&paths->text, pm_buffer_string(&path));
	PM_AUTO(pm_error) error = copy ? PM_VECTOR_PUSH(&paths->list, copy) : NULL;
	paths->failed |= path.failed || !copy || error;
}

void pm_paths_fini(struct pm_paths *paths)
{
	PM_VECTOR_FINI(&paths->list);
	pm_arena_fini(&paths->text);
}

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

/** The length of the "/proc/PID/root" that @path starts with, or 0. */
static size_t process_root_length(const char *path)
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

/** An archive that is damaged must not pass for one that never had the member. */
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
	size_t process_length = process_root_length(path);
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

struct pm_error *pm_search_open(const struct pm_search *search, const char *path,
				struct pm_elf_file **out)
{
	PM_AUTO_CLOSE int fd = -1;
	uint64_t size = 0;
	PM_TRY(pm_search_open_file(search, path, &fd, &size));
	return search->options.copies_files ? pm_elf_file_copy(fd, size, path, out) :
					      pm_elf_file_map(fd, size, path, out);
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
	add_id_path(search->root, SYSTEM_DEBUG_DIRECTORY, id, suffix, paths);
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
	pm_search_pass_over(search, pm_elf_file_open(path, search->options.copies_files, &file));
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

void pm_search_add_scanned_paths(struct pm_search *search, const struct pm_build_id *id,
				 struct pm_paths *paths)
{
	if (!id->size)
		return;
	if (pm_once_begin(&search->scan_once)) {
		for (size_t i = 0; i < search->options.debug_directory_count; i++) {
			const char *folder = search->options.debug_directories[i];
			size_t entries_left = MAX_SCAN_ENTRIES;
			scan_folder(search, folder, 0, &entries_left);
			if (!entries_left)
				pm_notes_add(
					search->notes, PM_NOTE_WARNING,
					"only the first %d files of --debug-dir %s were searched; "
					"name a smaller folder",
					MAX_SCAN_ENTRIES, folder);
		}
		pm_once_end(&search->scan_once);
	}
	/* A fingerprint takes too long to work out for every file beforehand. */
	PM_VECTOR_EACH(known, &search->scanned_files) {
		if (known->build_id.size ? pm_build_id_matches(&known->build_id, id) :
					   pm_build_id_is_fingerprint(id))
			pm_paths_add(paths, "%s", known->path);
	}
}

/** What a debug file must be, and the best one so far. */
struct debug_search {
	struct pm_build_id build_id;
	bool has_checksum;
	uint32_t checksum;
	const char *owner;     /* the binary's path, which is no candidate */
	uint64_t symbol_bytes; /* of the binary's own table, which a file without DWARF must exceed
				*/
	struct pm_elf_file *best; /* may have symbols only */
	bool is_done;		  /* it has DWARF */
	const char *refused;
	struct pm_error *failure; /* of the first candidate that exists and cannot be read */
};

static uint64_t symbol_bytes_of(const struct pm_elf_file *file)
{
	const struct pm_elf_section *table = pm_elf_file_find_type(file, SHT_SYMTAB);
	return table ? table->header.sh_size : 0;
}

static bool belongs(const struct debug_search *wanted, const struct pm_elf_file *file)
{
	if (wanted->build_id.size && (file->facts.build_id.size || !wanted->has_checksum))
		return pm_build_id_matches(&wanted->build_id, &file->facts.build_id);
	const uint8_t *bytes = NULL;
	if (wanted->has_checksum && !file->facts.build_id.size &&
	    file->image_size <= file->max_scan_bytes)
		pm_error_free(pm_elf_file_bytes(file, 0, file->image_size, &bytes));
	return bytes && crc32_z(0, bytes, file->image_size) == wanted->checksum;
}

static void open_candidate(struct pm_search *search, struct debug_search *wanted, const char *path,
			   struct pm_elf_file **out)
{
	struct pm_error *error = pm_search_open(search, path, out);
	if (!error && belongs(wanted, *out))
		error = pm_elf_file_check_sections(*out);
	struct stat status;
	if (error && pm_error_code(error) != PM_ENOMEM && stat(path, &status) == 0 &&
	    S_ISREG(status.st_mode))
		wanted->failure = pm_error_first(wanted->failure, error);
	else
		pm_search_pass_over(search, error);
}

/** Tries the paths from *@next on. */
static void try_paths(struct pm_search *search, struct debug_search *wanted,
		      const struct pm_paths *paths, size_t *next)
{
	while (!wanted->is_done && *next < paths->list.count) {
		const char *path = paths->list.items[(*next)++];
		PM_AUTO(pm_elf_file) file = NULL;
		if (!pm_text_equal(path, wanted->owner))
			open_candidate(search, wanted, path, &file);
		if (!file)
			continue;
		if (!belongs(wanted, file)) {
			wanted->refused = wanted->refused ? wanted->refused : path;
			continue;
		}
		/* A file that dwz shares between binaries may hold nothing but strings. */
		wanted->is_done = pm_elf_file_find(file, ".debug_info") ||
				  pm_elf_file_find(file, ".debug_str");
		if (wanted->is_done ||
		    (!wanted->best && symbol_bytes_of(file) > wanted->symbol_bytes)) {
			pm_elf_file_close(wanted->best);
			wanted->best = PM_MOVE(file);
		}
	}
}

/** Tries the cheap places first: @paths and names made of the id, then a scan, then servers. */
static struct pm_error *find_debug_file(struct pm_search *search, struct debug_search *wanted,
					struct pm_paths *paths, struct pm_elf_file **out)
{
	const struct pm_build_id *id = &wanted->build_id;
	PM_VECTOR_EACH(known, &search->named_files) {
		if (pm_build_id_matches(&known->build_id, id))
			pm_paths_add(paths, "%s", known->path);
	}
	pm_search_add_id_paths(search, id, ".debug", paths);
	pm_search_add_id_paths(search, id, "/debug", paths);
	pm_search_add_id_paths(search, id, "/elf", paths);
	size_t next = 0;
	try_paths(search, wanted, paths, &next);
	if (!wanted->is_done)
		pm_search_add_scanned_paths(search, id, paths);
	try_paths(search, wanted, paths, &next);
	PM_AUTO_FREE char *fetched =
		wanted->is_done || search->options.is_offline ?
			NULL :
			pm_debuginfod_fetch(PM_DEBUGINFOD_DEBUG_FILE, id, search->notes);
	if (fetched)
		pm_paths_add(paths, "%s", fetched);
	try_paths(search, wanted, paths, &next);
	if (wanted->best)
		*out = wanted->best;
	else if (wanted->refused)
		pm_notes_item(search->notes, PM_NOTE_WARNING,
			      "ignored {count} debug file{s} of another build", "%s",
			      wanted->refused);
	PM_AUTO(pm_error) failure = wanted->failure;
	PM_TRY_ALLOC(!paths->failed);
	return wanted->is_done ? NULL : PM_MOVE(failure);
}

struct pm_error *pm_search_debug_file_by_id(struct pm_search *search, const struct pm_build_id *id,
					    struct pm_paths *paths, struct pm_elf_file **out)
{
	struct debug_search wanted = { .build_id = *id, .owner = "" };
	return find_debug_file(search, &wanted, paths, out);
}

/** A binary that was reached through /proc/PID/root may have its debug file in that root. */
static void add_container_path(const struct pm_elf_file *file, struct pm_paths *paths)
{
	int length = (int)process_root_length(file->facts.path);
	struct pm_build_id_text id = pm_build_id_text(&file->facts.build_id);
	if (length)
		pm_paths_add(paths, "%.*s" SYSTEM_DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug",
			     length, file->facts.path, id.hex, id.hex + 2);
}

struct pm_error *pm_search_debug_file(struct pm_search *search, const struct pm_elf_file *file,
				      struct pm_elf_file **out)
{
	const char *path = file->facts.path;
	struct debug_search wanted = { .build_id = file->facts.build_id,
				       .owner = path,
				       .symbol_bytes = symbol_bytes_of(file) };
	struct pm_cursor link;
	PM_TRY(pm_elf_file_cursor(file, ".gnu_debuglink", &link));
	const char *name = pm_cursor_string(&link);
	pm_cursor_skip(&link, -link.position % 4);
	wanted.checksum = pm_cursor_u32(&link);
	wanted.has_checksum = !link.overrun;

	PM_SCOPED(pm_paths) paths = { 0 };
	const char *inner =
		path + (pm_text_starts_with(path, search->root) ? strlen(search->root) : 0);
	pm_search_add_archive_paths(search, &wanted.build_id, "/debug", &paths);
	if (wanted.has_checksum) {
		int length = pm_search_folder_length(path);
		pm_paths_add(&paths, "%.*s%s", length, path, name);
		pm_paths_add(&paths, "%.*s.debug/%s", length, path, name);
		PM_SCOPED(pm_buffer) linked = { 0 };
		pm_buffer_printf(&linked, "%.*s%s", pm_search_folder_length(inner), inner, name);
		pm_search_add_folder_paths(search, pm_buffer_string(&linked), "", &paths);
		PM_TRY(pm_buffer_check(&linked));
		pm_paths_add(&paths, "%s" SYSTEM_DEBUG_DIRECTORY "/%s", search->root,
			     pm_buffer_string(&linked));
	}
	if (wanted.has_checksum && !wanted.build_id.size) {
		const struct pm_build_id fingerprint = pm_fingerprint(file);
		pm_search_add_id_paths(search, &fingerprint, "/debug", &paths);
	}
	if (wanted.build_id.size) {
		pm_paths_add(&paths, "%s.debug", path);
		add_container_path(file, &paths);
		pm_search_add_folder_paths(search, inner, ".debug", &paths);
		pm_paths_add(&paths, "%s" SYSTEM_DEBUG_DIRECTORY "/%s.debug", search->root, inner);
		pm_paths_add(&paths, "%s" SYSTEM_DEBUG_DIRECTORY "/%s", search->root, inner);
	}
	return find_debug_file(search, &wanted, &paths, out);
}
