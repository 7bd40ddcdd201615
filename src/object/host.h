/* This machine, and what can be proved about a recording's having been made on it. */
#ifndef PM_OBJECT_HOST_H
#define PM_OBJECT_HOST_H

#include "base/buffer.h"
#include "object/module.h"

/** By host name and architecture. @origin may be NULL. */
bool pm_host_is_origin(const struct pm_origin *origin);
/** Also by kernel release, and the recording is not older than this boot. */
bool pm_host_runs_kernel_of(const struct pm_origin *origin);
struct pm_build_id pm_host_kernel_build_id(void);
/** Appends this process's vDSO, if it has one. */
void pm_host_copy_vdso(struct pm_buffer *out);

/** Whether a machine of the first architecture runs programs of the second, or may. */
bool pm_architecture_can_run(enum pm_architecture machine, enum pm_architecture program);

/** Whether @path has the inode that @module was mapped from, on this machine. */
bool pm_host_file_is_mapped_one(const char *path, const struct pm_module *module);
/** Why the local @path cannot be the file that @module was mapped from; NULL if it can be. */
const char *pm_host_file_objection(const char *path, const struct pm_module *module);

#endif
