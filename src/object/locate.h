/* Decides which file, if any, is the one that a module was mapped from, and says why not. */
#ifndef PM_OBJECT_LOCATE_H
#define PM_OBJECT_LOCATE_H

#include "object/search.h"

/** *out_file is NULL unless *out_match says that it was found; the caller closes it. */
struct pm_error *pm_locate(struct pm_search *search, const struct pm_module *module,
			   struct pm_elf_file **out_file, enum pm_match *out_match);

#endif
