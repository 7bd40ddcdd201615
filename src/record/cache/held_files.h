/*
 * The files that the target maps, held open from then on. By the end of a recording a path may
 * have another file, and a container's root may be gone.
 */
#ifndef PM_RECORD_CACHE_HELD_FILES_H
#define PM_RECORD_CACHE_HELD_FILES_H

#include "object/module/module.h"
#include "os/process.h"
#include "record/cache/build_ids.h"

#include <time.h>

struct pm_held_file {
	struct pm_module module; /* its `build_id` is empty until one is known */
	int fd;			 /* -1 when it is not held */
	struct timespec modified;
	unsigned tries; /* to open it */
};

/** A process that runs compiled code under another root than ours. */
struct pm_contained_jit {
	struct pm_live_process process;
	int folder_fd; /* where it writes its perf map */
};

/** Set the first two fields and zero the rest. */
struct pm_held_files {
	bool holds_all; /* for the cache; otherwise only those that need a fingerprint */
	bool holds_jit_files;

	struct pm_interner keys;
	PM_VECTOR(struct pm_held_file) files; /* by key */
	struct pm_map jit_pids;
	PM_VECTOR(struct pm_contained_jit) contained_jits;
	struct pm_build_id jit_files_id; /* made up; empty while nothing looks like a JIT */
	size_t held_count;
};

/** @module is an executable mapping as the kernel gave it. Its build id goes into @table. */
struct pm_error *pm_held_files_add(struct pm_held_files *files, const struct pm_module *module,
				   struct pm_build_id_table *table);
/** Adds to @table what takes too long while records come in: the fingerprints. */
struct pm_error *pm_held_files_finish(struct pm_held_files *files, struct pm_build_id_table *table);
/** A descriptor of its own for the caller, also of a file that is not held; or -1. */
int pm_held_file_open(struct pm_held_file *file);
void pm_held_files_fini(struct pm_held_files *files);

#endif
