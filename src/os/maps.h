/* The memory mappings of a running process, from /proc/PID/maps. */
#ifndef PM_OS_MAPS_H
#define PM_OS_MAPS_H

#include "base/buffer.h"

struct pm_maps_entry {
	uint64_t start_vaddr;
	uint64_t end_vaddr;
	uint64_t file_off;
	uint64_t device_major;
	uint64_t device_minor;
	uint64_t inode;
	uint32_t protection; /* PROT_READ, PROT_WRITE and PROT_EXEC */
	uint32_t flags;	     /* MAP_SHARED or MAP_PRIVATE */
	const char *path;    /* as the process names it; "" or such as "[heap]" if it is no file */
};

/** The mappings at one moment, in order of address. All zeros is an empty list. */
struct pm_maps {
	struct pm_buffer lines; /* each ends with a NUL */
	size_t next;		/* set it to 0 to go through them again */
};

/** The list is empty for a process that has ended, or that we may not look into. */
struct pm_maps pm_maps_read(int32_t pid);
/** From a copy of lines of that file. */
struct pm_maps pm_maps_of_text(const char *text, size_t size);
/** Steps to the next mapping, whose path is lent until pm_maps_fini(). False at the end. */
bool pm_maps_next(struct pm_maps *maps, struct pm_maps_entry *out);
/** Steps to the next executable mapping of a file, and lends its path. NULL at the end. */
const char *pm_maps_next_code_file(struct pm_maps *maps);
void pm_maps_fini(struct pm_maps *maps);

/** Whether the process has mapped a file whose path holds @text. */
bool pm_process_has_mapped(int32_t pid, const char *text);

#endif
