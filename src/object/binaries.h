/* Finds the binary behind a module, once, and keeps it open. Any thread may use the set. */
#ifndef PM_OBJECT_BINARIES_H
#define PM_OBJECT_BINARIES_H

#include "base/notes.h"
#include "object/binary.h"
#include "object/kernel/names.h"

/** Where to look, besides the recorded path. All of it is borrowed; NULL means not given. */
struct pm_search_options {
	const char *const *binaries; /* --binary */
	size_t binary_count;
	bool allows_missing_binaries;	      /* one that does not exist is passed over */
	const char *const *debug_directories; /* --debug-dir */
	size_t debug_directory_count;
	const char *symfs;
	const char *cache; /* --buildid-dir */
	bool is_offline;   /* debuginfod is not asked */
	const char *vmlinux;
	const char *kallsyms;
	const char *guest_vmlinux;
	const char *guest_kallsyms;
	const char *guest_mount;
	bool copies_files; /* for a process that does not handle SIGBUS: see object/elf/lazy_copy.h
			    */
};

enum pm_match {
	PM_MATCH_MISSING,     /* no candidate */
	PM_MATCH_WRONG_BUILD, /* a file is there, but it is not the one that ran */
	PM_MATCH_BY_NAME,     /* nothing to compare, so the path or base name had to do */
	PM_MATCH_BY_BUILD_ID,
};

struct pm_found_binary {
	struct pm_binary *binary; /* NULL unless matched; owned by the set */
	enum pm_match match;
	struct pm_build_id id; /* the binary's build id or fingerprint; else the recorded one */
};

/** What this machine can tell now about a module that has no id. */
struct pm_identity {
	struct pm_build_id id; /* of the file that would be used; empty without one */
	bool is_guess;	       /* it only has the path that the file had on another machine */
	bool is_by_name;       /* it only has that base name, and the user gave it */
	bool is_path_stale;    /* the file at the recorded path is known to be another one */
	bool is_refused; /* there is none, and the first that the user would expect is another build
			  */
};

struct pm_binaries;

/** Fails when a file that @options names cannot be used. */
struct pm_error *pm_binaries_new(const struct pm_search_options *options, struct pm_notes *notes,
				 struct pm_binaries **out);
void pm_binaries_free(struct pm_binaries *binaries);
PM_DEFINE_AUTO(pm_binaries, pm_binaries_free)

/** The places where the set looks. */
struct pm_search *pm_binaries_search(struct pm_binaries *binaries);

/**
 * A missing or wrong file is no error: *out says so, and so does a note. It takes a lock, so hot
 * paths remember the answer by module->index.
 */
struct pm_error *pm_binaries_find(struct pm_binaries *binaries, const struct pm_module *module,
				  struct pm_found_binary *out);
/** Looks for the same file as pm_binaries_find(), but keeps nothing open and adds no notes. */
struct pm_error *pm_binaries_identify(struct pm_binaries *binaries, const struct pm_module *module,
				      struct pm_identity *out);
/** Searches anew for a file that was missing, as when @module names another process now. */
struct pm_error *pm_binaries_find_again(struct pm_binaries *binaries,
					const struct pm_module *module, bool *out_found);
/** Fails if memory ever ran out in a lookup that could only answer that it found nothing. */
struct pm_error *pm_binaries_check(struct pm_binaries *binaries);
/** Opens a file that the user named, such as a --binary. The set owns it. */
struct pm_error *pm_binaries_open(struct pm_binaries *binaries, const char *path,
				  struct pm_binary **out);
/**
 * The symbol list of the kernel that @module, a kernel or a kernel module, belongs to. Its `list`
 * is NULL when there is none. It takes a lock, and the set owns the list.
 */
struct pm_error *pm_binaries_kernel_names(struct pm_binaries *binaries,
					  const struct pm_module *module,
					  struct pm_kernel_names *out);

#endif
