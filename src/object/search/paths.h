/* A list of paths to try in order. */
#ifndef PM_OBJECT_SEARCH_PATHS_H
#define PM_OBJECT_SEARCH_PATHS_H

#include "base/arena.h"
#include "base/vector.h"

/** All zeros is an empty list. If memory runs out, `failed` is set and stays set. */
struct pm_paths {
	PM_VECTOR(const char *) list;
	struct pm_arena text;
	bool failed;
};

void pm_paths_add(struct pm_paths *paths, const char *format, ...) PM_PRINTF(2, 3);
void pm_paths_fini(struct pm_paths *paths);

#endif
