/* Chooses the symbol list that belongs to a recorded kernel, and lines the two up. */
#ifndef PM_OBJECT_KERNEL_NAMES_H
#define PM_OBJECT_KERNEL_NAMES_H

#include "base/interner.h"
#include "object/kernel/kallsyms.h"
#include "object/module/module.h"

struct pm_search;

/** A symbol list as it applies to one module. */
struct pm_kernel_names {
	const struct pm_kallsyms *list;
	uint64_t base_vaddr; /* where the list has the module's offset 0 */
	uint32_t owner;
	const char *path;	/* of the list; it lives as long as that does */
	bool is_running_kernel; /* the list is this machine's /proc/kallsyms */
};

struct pm_kcore_path {
	char text[48];
};

/** Where `perf record --kcore` has the file @name in its folder. @machine_pid is 0 for the host. */
struct pm_kcore_path pm_kcore_path(uint32_t machine_pid, const char *name);

/** The lists read so far. All zeros is an empty one. One thread uses it at a time. */
struct pm_kallsyms_cache {
	struct pm_interner paths;
	PM_VECTOR(struct pm_kallsyms *) lists; /* by path; NULL for one that cannot be read */
	struct pm_interner recorded; /* the paths of modules that an open recording asked about */
};

/** Reads a list that the user named, so that a bad one fails early. @path may be NULL. */
struct pm_error *pm_kallsyms_cache_preload(struct pm_kallsyms_cache *cache, const char *path);
/** Closes all lists if there are more than @most. They are read again when they are needed. */
void pm_kallsyms_cache_limit(struct pm_kallsyms_cache *cache, size_t most);
void pm_kallsyms_cache_fini(struct pm_kallsyms_cache *cache);

/** If the module @has_other_names, from its ELF file, only a given or archived list is used. */
struct pm_error *pm_kernel_names_find(struct pm_kallsyms_cache *cache, struct pm_search *search,
				      const struct pm_module *module, bool has_other_names,
				      struct pm_kernel_names *out);
/** The function at @offset into the module, or NULL. */
const struct pm_kernel_symbol *pm_kernel_names_at(const struct pm_kernel_names *names,
						  uint64_t offset);

#endif
