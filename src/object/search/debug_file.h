/* Finds the separate file that holds a binary's debug info. Any thread may search. */
#ifndef PM_OBJECT_SEARCH_DEBUG_FILE_H
#define PM_OBJECT_SEARCH_DEBUG_FILE_H

#include "object/search/search.h"

/* Each of these leaves *out alone when it finds nothing. */

/** The separate debug file of @file, by build id or by debug link. */
struct pm_error *pm_search_debug_file(struct pm_search *search, const struct pm_elf_file *file,
				      struct pm_elf_file **out);
/** A file with debug info and this build id, at one of @paths or wherever ids are looked up. */
struct pm_error *pm_search_debug_file_by_id(struct pm_search *search, const struct pm_build_id *id,
					    struct pm_paths *paths, struct pm_elf_file **out);

#endif
