/* Decides which file, if any, is the one that a module was mapped from, and says why not. */
#ifndef PM_OBJECT_SEARCH_LOCATE_H
#define PM_OBJECT_SEARCH_LOCATE_H

#include "object/search/search.h"

struct pm_located {
	struct pm_elf_file *file; /* NULL unless `match` says that it was found */
	enum pm_match match;
	struct pm_identity identity;
};

static inline void pm_located_fini(struct pm_located *located)
{
	pm_elf_file_close(located->file);
}

/** @notes may be NULL. */
struct pm_error *pm_locate(struct pm_search *search, const struct pm_module *recorded,
			   struct pm_notes *notes, struct pm_located *out);

#endif
