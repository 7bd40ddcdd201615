/* This machine, and what can be proved about a recording's having been made on it. */
#ifndef PM_OBJECT_MODULE_HOST_H
#define PM_OBJECT_MODULE_HOST_H

#include "base/buffer.h"
#include "object/module/module.h"

/** Sets the times of @origin from its file, whose samples span @span_ns (0 if unknown). */
void pm_host_date_recording(int fd, uint64_t span_ns, struct pm_origin *origin);
/** By host name and architecture. @origin may be NULL. */
bool pm_host_is_origin(const struct pm_origin *origin);
/** Also by kernel release, and the recording is not older than this boot. */
bool pm_host_runs_kernel_of(const struct pm_origin *origin);
/** The recording names no host, as when its recorder was killed, but dates from this boot. */
bool pm_host_may_be_origin(const struct pm_origin *origin);
/** An id of size 0 means that the kernel shows none. */
struct pm_error *pm_host_kernel_build_id(struct pm_build_id *out);
/** Appends this process's vDSO, if it has one. */
void pm_host_copy_vdso(struct pm_buffer *out);

/** Whether a machine of the first architecture runs programs of the second, or may. */
bool pm_architecture_can_run(enum pm_architecture machine, enum pm_architecture program);

/** False for a process that still runs, under another root than ours. */
bool pm_host_sees_root_of(int32_t pid);
/** Whether the open file has the inode that @module was mapped from, and is not its successor. */
bool pm_host_file_has_inode(int fd, const struct pm_module *module);
/** Whether @path has the inode that @module was mapped from, on this machine. */
bool pm_host_file_is_mapped_one(const char *path, const struct pm_module *module);
/** Why the local @path cannot be the file that @module was mapped from; NULL if it can be. */
const char *pm_host_file_objection(const char *path, const struct pm_module *module);
/** Whether @path is that very file by device and inode too, and older than the recording. */
bool pm_host_file_is_unchanged(const char *path, const struct pm_module *module);

/** A *namesake* is a file on this host that has the path of a module, but is another file. */
enum pm_namesake {
	PM_NO_NAMESAKE,
	PM_OLDER_NAMESAKE, /* the host's, of a file in a container; it may be the same build */
	PM_LATER_NAMESAKE, /* it was made while perf recorded */
};

/**
 * perf reads build ids by path when it stops recording, so it may read a namesake's. This tells
 * whether that is where @id came from.
 */
struct pm_error *pm_host_find_namesake(const struct pm_module *module, const struct pm_build_id *id,
				       enum pm_namesake *out);

#endif
