/*
 * Copies the files that name a process's code and may be gone before the collection ends: its perf
 * map and jitdump, and the binaries of its container. Each is opened while the process runs, so
 * that it can still be read afterwards.
 */
#ifndef PM_COLLECT_SYMBOL_FILES_H
#define PM_COLLECT_SYMBOL_FILES_H

#include "base/interner.h"
#include "os/process.h"
#include "resolve/jit_search.h"

#define PM_BINARIES_FOLDER "binaries"

/** A file that is copied as it grows, so that little is left to do when the disk is full. */
struct pm_file_copy {
	int source_fd;
	int copy_fd;
	uint64_t copied_bytes;
};

struct pm_symbol_files {
	int32_t pid;
	int directory_fd; /* the collection's; borrowed */
	struct pm_file_copy jit[PM_JIT_FORMAT_COUNT];
	struct pm_interner binary_paths;
	PM_VECTOR(int) binary_fds; /* for each path; -1 when this machine has the same file there */
};

void pm_symbol_files_init(struct pm_symbol_files *files, int32_t pid, int directory_fd);
/** Opens those of the files that have appeared since the last call. */
struct pm_error *pm_symbol_files_find(struct pm_symbol_files *files,
				      const struct pm_live_process *process, bool wants_binaries);
/** Copies what has been added to the JIT files. After a failure, or past a limit, it stops. */
struct pm_error *pm_symbol_files_copy(struct pm_symbol_files *files);
/** Copies the binaries that this machine does not have at the same path. Call it once, last. */
struct pm_error *pm_symbol_files_copy_binaries(struct pm_symbol_files *files);
void pm_symbol_files_fini(struct pm_symbol_files *files);

#endif
