/* Where the build-id cache is: the folder in which `record` and perf keep copies of binaries. */
#ifndef PM_OBJECT_SEARCH_CACHE_FOLDERS_H
#define PM_OBJECT_SEARCH_CACHE_FOLDERS_H

#include "object/search/paths.h"

/* The *annex*: a sub-folder with the same layout, for the entries that perf has no use for. */
#define PM_CACHE_ANNEX ".perfmill"
/* Naming this as the folder switches the cache off, as in perf. */
#define PM_NO_CACHE "/dev/null"
/* The entry of a recording's build-id table under whose id its JIT files are kept. */
#define PM_JIT_FILES_NAME "[jit files]"

/** Adds the folders to look in. `record` writes to the first. @given and @symfs may be NULL. */
void pm_cache_folders(const char *given, const char *symfs, struct pm_paths *out);

#endif
