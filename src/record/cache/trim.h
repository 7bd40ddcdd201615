/* Bounds what `record` has put in the build-id cache. */
#ifndef PM_RECORD_CACHE_TRIM_H
#define PM_RECORD_CACHE_TRIM_H

#include "base/error.h"

/** Removes our entries, the least recently used first, until the rest fit. Hold the lock. */
struct pm_error *pm_cache_trim(int cache_fd, int annex_fd, uint64_t limit_bytes);

#endif
