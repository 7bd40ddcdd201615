/* The build ids of what a recording maps. All zeros is an empty table. */
#ifndef PM_RECORD_CACHE_BUILD_IDS_H
#define PM_RECORD_CACHE_BUILD_IDS_H

#include "object/module/module.h"
#include "perfdata/sections.h"

#include <sys/types.h>

struct pm_build_id_table {
	struct pm_map seen; /* hashes of the entries */
	struct pm_packer section;
};

/** Adds an entry, unless @id is empty or the table has it. */
void pm_build_id_table_add(struct pm_build_id_table *table, const char *path,
			   const struct pm_build_id *id, enum pm_cpu_mode mode);
/** Whether the table lists @path, but only with other ids than @id. */
bool pm_build_id_table_has_other(const struct pm_build_id_table *table, const char *path,
				 const struct pm_build_id *id);
void pm_build_id_table_fini(struct pm_build_id_table *table);

/** Opens the very file that @module was mapped from, by its inode or its id. -1 on failure. */
int pm_mapping_open(const struct pm_module *module);

/* Each of these gives an empty id where it finds none. */

struct pm_build_id pm_build_id_of_file(int fd);
/** For a deleted library, which only root can open. It takes the right to trace the process. */
struct pm_build_id pm_build_id_in_memory(const struct pm_module *module);
/** Of the file with this inode that process @pid has mapped as @path. */
struct pm_build_id pm_build_id_of_mapping(pid_t pid, const char *path, uint64_t inode);
/** From a file of bare ELF notes, as sysfs has for the kernel and its modules. */
struct pm_build_id pm_build_id_of_notes(const char *path);
struct pm_build_id pm_build_id_of_vdso(void);

#endif
