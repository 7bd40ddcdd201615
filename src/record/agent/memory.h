/* The program's memory, read in place: only pages that neither block nor belong to a device. */
#ifndef PM_RECORD_AGENT_MEMORY_H
#define PM_RECORD_AGENT_MEMORY_H

#include "record/engine/shadow.h"

#define PM_VETTED_PAGES 4096

struct pm_own_memory {
	struct pm_page_source source;
	uint32_t vetted[PM_VETTED_PAGES]; /* hashes of some pages that are ordinary memory */
};

/** On zeroed memory. A page that it lends can still fault, if another thread unmaps it. */
void pm_own_memory_init(struct pm_own_memory *memory);

#endif
