#include "object/search/debug_file.h"

#include "base/text.h"
#include "object/elf/fingerprint.h"
#include "object/search/debuginfod.h"

#include <sys/stat.h>
#include <zlib.h>

/** What a debug file must be, and the best one so far. */
struct debug_search {
	struct pm_build_id build_id;
	bool has_checksum;
	uint32_t checksum;
	const char *owner;     /* the binary's path, which is no candidate */
	uint64_t symbol_bytes; /* of the binary; a file without DWARF helps only if it has more */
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
	int length = (int)pm_search_process_root_length(file->facts.path);
	struct pm_build_id_text id = pm_build_id_text(&file->facts.build_id);
	if (length)
		pm_paths_add(paths, "%.*s" PM_SYSTEM_DEBUG_FOLDER "/.build-id/%.2s/%s.debug",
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
		pm_paths_add(&paths, "%s" PM_SYSTEM_DEBUG_FOLDER "/%s", search->root,
			     pm_buffer_string(&linked));
	}
	if (wanted.has_checksum && !wanted.build_id.size) {
		const struct pm_build_id fingerprint = pm_elf_file_id(file);
		pm_search_add_id_paths(search, &fingerprint, "/debug", &paths);
	}
	if (wanted.build_id.size) {
		pm_paths_add(&paths, "%s.debug", path);
		add_container_path(file, &paths);
		pm_search_add_folder_paths(search, inner, ".debug", &paths);
		pm_paths_add(&paths, "%s" PM_SYSTEM_DEBUG_FOLDER "/%s.debug", search->root, inner);
		pm_paths_add(&paths, "%s" PM_SYSTEM_DEBUG_FOLDER "/%s", search->root, inner);
	}
	return find_debug_file(search, &wanted, &paths, out);
}
