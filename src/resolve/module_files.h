/*
 * The binaries, with their unwind tables, that one thread reads code from. It gives them back once
 * it has many, so that they can be closed.
 */
#ifndef PM_RESOLVE_MODULE_FILES_H
#define PM_RESOLVE_MODULE_FILES_H

#include "base/vector.h"
#include "object/binaries.h"
#include "object/unwind_tables.h"

struct pm_module_file {
	struct pm_binary *binary; /* NULL when there is none, and then so is `cfi` */
	struct pm_cfi *cfi;
	bool is_open;
	uint8_t closings;
};

/** Set `binaries`, and zero the rest. */
struct pm_module_files {
	struct pm_binaries *binaries;
	PM_VECTOR(struct pm_module_file) by_module;
	PM_VECTOR(uint32_t) to_close; /* indexes of modules */
};

/* For the two functions below. */
struct pm_error *pm_module_files_open(struct pm_module_files *files,
				      const struct pm_module *module);
void pm_module_files_close_some(struct pm_module_files *files);

/** What *@out points to lasts until pm_module_files_thin_out() returns true. */
static inline struct pm_error *pm_module_files_find(struct pm_module_files *files,
						    const struct pm_module *module,
						    struct pm_module_file *out)
{
	if (module->index >= files->by_module.count ||
	    !files->by_module.items[module->index].is_open)
		PM_TRY(pm_module_files_open(files, module));
	*out = files->by_module.items[module->index];
	return NULL;
}

/** Call it between samples. Returns whether it gave any back. */
static inline bool pm_module_files_thin_out(struct pm_module_files *files)
{
	if (PM_LIKELY(files->to_close.count < PM_MANY_BORROWED))
		return false;
	pm_module_files_close_some(files);
	return true;
}

void pm_module_files_fini(struct pm_module_files *files);

#endif
