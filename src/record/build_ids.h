/* The build ids of what a recording maps. All zeros is an empty table. */
#ifndef PM_RECORD_BUILD_IDS_H
#define PM_RECORD_BUILD_IDS_H

#include "perfdata/sections.h"

#include <sys/types.h>

struct pm_build_id_table {
	struct pm_map seen; /* hashes of the entries */
	struct pm_packer section;
};

/** Adds an entry, unless @id is empty or the table has it. */
void pm_build_id_table_add(struct pm_build_id_table *table, const char *path,
			   const struct pm_build_id *id, enum pm_cpu_mode mode);
void pm_build_id_table_fini(struct pm_build_id_table *table);

/* Each of these gives an empty id where it finds none. */

/** Of the file that process @pid knows as @path, provided that it still has this inode. */
struct pm_build_id pm_build_id_of_mapping(pid_t pid, const char *path, uint64_t inode);
/** From a file of bare ELF notes, as sysfs has for the kernel and its modules. */
struct pm_build_id pm_build_id_of_notes(const char *path);
struct pm_build_id pm_build_id_of_vdso(void);

#endif
