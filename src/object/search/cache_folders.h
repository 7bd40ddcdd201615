/* Where the build-id cache is: the folder in which `record` and perf keep copies of binaries. */
#ifndef PM_OBJECT_SEARCH_CACHE_FOLDERS_H
#define PM_OBJECT_SEARCH_CACHE_FOLDERS_H

#include "object/search/search.h"

/* A cache within the cache, of the same layout, for the entries that perf has no use for. */
#define PM_CACHE_ANNEX ".perfmill"
/* As in perf, this for a folder means that nothing is to be kept. */
#define PM_NO_CACHE "/dev/null"
/* The entry of a recording's build-id table under whose id its JIT files are kept. */
#define PM_JIT_FILES_NAME "[jit files]"

/** Adds the folders to look in. `record` writes to the first. @given and @symfs may be NULL. */
void pm_cache_folders(const char *given, const char *symfs, struct pm_paths *out);

#endif
