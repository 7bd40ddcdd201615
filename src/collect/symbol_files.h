/*
 * Keeps what will be needed to name a process's code and may not outlive it: its perf map and
 * jitdump, and the binaries of its container.
 */
#ifndef PM_COLLECT_SYMBOL_FILES_H
#define PM_COLLECT_SYMBOL_FILES_H

#include "base/interner.h"
#include "os/process.h"
#include "resolve/jit_search.h"

#define PM_BINARIES_FOLDER "binaries"

/** A file that is copied as it grows, so that little is left to do when the disk is full. */
struct pm_kept_file {
	int source_fd;
	int copy_fd;
	uint64_t copied_bytes;
};

struct pm_keeper {
	int32_t pid;
	int directory_fd; /* the collection's; borrowed */
	struct pm_kept_file files[PM_JIT_FORMAT_COUNT];
	struct pm_interner binary_paths;
	PM_VECTOR(int) binary_fds; /* for each path; -1 when this machine has the same file there */
};

void pm_keeper_init(struct pm_keeper *keeper, int32_t pid, int directory_fd);
/** Looks for the files that it does not hold yet. */
struct pm_error *pm_keeper_look(struct pm_keeper *keeper, const struct pm_live_process *process,
				bool wants_binaries);
/** Copies what has been added to the JIT files. After a failure, or past a limit, it stops. */
struct pm_error *pm_keeper_copy(struct pm_keeper *keeper);
/** For a process that has ended, so that its root can no longer be reached. */
struct pm_error *pm_keeper_copy_binaries(struct pm_keeper *keeper);
void pm_keeper_fini(struct pm_keeper *keeper);

#endif
