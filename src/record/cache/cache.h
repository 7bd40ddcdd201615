/*
 * Adds files to the build-id cache, in perf's layout: CACHE/PATH/ID/elf, with a link to the folder
 * from CACHE/.build-id/xx/yyyy. They are copies, where perf makes hard links, so that writing over
 * a binary leaves them as they are.
 */
#ifndef PM_RECORD_CACHE_CACHE_H
#define PM_RECORD_CACHE_CACHE_H

#include "base/build_id.h"
#include "base/error.h"

#include <time.h>

struct pm_cache_file {
	const char *path; /* of the binary that the entry is for, or a name such as "[vdso]" */
	struct pm_build_id id;
	const char *name; /* in the entry: "elf", "debug"... */
	bool is_for_perf;
	int fd;
	/* If set, the copy is kept only if the file still has this time afterwards. */
	const struct timespec *modified;
};

struct pm_cache;

/** Waits for other recorders. @given may be NULL. *out is NULL if the cache is switched off. */
struct pm_error *pm_cache_open(const char *given, struct pm_cache **out);
void pm_cache_close(struct pm_cache *cache);
PM_DEFINE_AUTO(pm_cache, pm_cache_close)

/** Whether the cache has such a file, of any size, which then counts as used. */
bool pm_cache_has(struct pm_cache *cache, const struct pm_cache_file *file);
struct pm_error *pm_cache_keep(struct pm_cache *cache, const struct pm_cache_file *file);
/** Makes room for what was added. */
struct pm_error *pm_cache_finish(struct pm_cache *cache);

#endif
