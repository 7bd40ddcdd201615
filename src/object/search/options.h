/* Where the user says to look for binaries, debug files and kernel symbols. */
#ifndef PM_OBJECT_SEARCH_OPTIONS_H
#define PM_OBJECT_SEARCH_OPTIONS_H

#include "base/macros.h"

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
	bool copies_files;     /* rather than map them: see object/elf/lazy_copy.h */
	bool keeps_files_open; /* however many there are, as they may be deleted at any time */
};

#endif
