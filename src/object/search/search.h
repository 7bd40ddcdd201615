/* The places where binaries and their debug files may be. Any thread may search. */
#ifndef PM_OBJECT_SEARCH_SEARCH_H
#define PM_OBJECT_SEARCH_SEARCH_H

#include "base/input.h"
#include "base/notes.h"
#include "base/once.h"
#include "object/elf/open.h"
#include "object/module/module.h"
#include "object/search/options.h"
#include "object/search/paths.h"

#define PM_SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

struct pm_known_file {
	struct pm_build_id build_id;
	const char *path;
};

/** A path that starts with `prefix` names one of the archive's members, and not a file. */
struct pm_search_archive {
	const char *prefix;
	struct pm_companions *members;
};

struct pm_search {
	struct pm_search_options options;
	struct pm_notes *notes;
	const char *root; /* what goes before a recorded path: --symfs, or "" */
	struct pm_paths caches;
	PM_VECTOR(struct pm_search_archive) archives;
	struct pm_arena text;
	PM_VECTOR(struct pm_known_file) named_files; /* --binary; fixed before any search */
	atomic_size_t loaded_binaries;
	atomic_bool ran_out_of_memory;
	struct pm_once scan_once;
	PM_VECTOR(struct pm_known_file) scanned_files; /* what lies under each --debug-dir */
};

struct pm_error *pm_search_init(struct pm_search *search, const struct pm_search_options *options,
				struct pm_notes *notes);
void pm_search_fini(struct pm_search *search);

/**
 * Looks among the @members of an archive from now on, and takes them over even on failure. Any
 * thread must be able to open them. Call it while no other thread searches.
 */
struct pm_error *pm_search_add_archive(struct pm_search *search, const char *name,
				       struct pm_companions *members);
/** The prefix of the archive that has these @members, or NULL. */
const char *pm_search_archive_prefix(const struct pm_search *search,
				     const struct pm_companions *members);

/** Frees an error that does not stop the search, or NULL. A lack of memory is remembered. */
void pm_search_pass_over(struct pm_search *search, struct pm_error *error);

/** pm_file_open_regular(), where links below /proc/PID/root or --symfs stay in that root. */
struct pm_error *pm_search_open_file(const struct pm_search *search, const char *path, int *out_fd,
				     uint64_t *out_size);
/** How to hold one more ELF file. */
enum pm_elf_holding pm_search_holding(const struct pm_search *search);
/** pm_elf_file_open() in the same way as pm_search_open_file(). */
struct pm_error *pm_search_open(struct pm_search *search, const char *path,
				struct pm_elf_file **out);

/** Adds DIRECTORY/.build-id/xx/yyyy@suffix for every archive. */
void pm_search_add_archive_paths(const struct pm_search *search, const struct pm_build_id *id,
				 const char *suffix, struct pm_paths *paths);
/** The same, and then for every debug folder and cache. */
void pm_search_add_id_paths(const struct pm_search *search, const struct pm_build_id *id,
			    const char *suffix, struct pm_paths *paths);
/** Adds, for every --debug-dir, the file at @path's place under it and by its base name. */
void pm_search_add_folder_paths(const struct pm_search *search, const char *path,
				const char *suffix, struct pm_paths *paths);
/** Fills in `scanned_files`, unless that is done. */
void pm_search_scan(struct pm_search *search);
/** Adds the files of any name under each --debug-dir that have the build id @id. */
void pm_search_add_scanned_paths(struct pm_search *search, const struct pm_build_id *id,
				 struct pm_paths *paths);
/** The length of what comes before the last slash of @path, the slash included. */
int pm_search_folder_length(const char *path);
/** The length of the "/proc/PID/root" that @path starts with, or 0. */
size_t pm_search_process_root_length(const char *path);

#endif
