#include "object/text/build_time.h"

#include "base/text.h"
#include "object/binary_parts.h"
#include "object/elf/fingerprint.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

static int64_t nanoseconds_of(struct statx_timestamp time)
{
	return (int64_t)((uint64_t)time.tv_sec * PM_NS_PER_SECOND + time.tv_nsec);
}

static bool is_in_cache(const struct pm_search *search, const char *path)
{
	PM_VECTOR_EACH(cache, &search->caches.list) {
		if (pm_text_starts_with(path, *cache))
			return true;
	}
	return strstr(path, "/debuginfod_client/") != NULL;
}

/**
 * A copy in a cache may bear the time of the recording, by when the source may have been edited.
 * A hard link, or a copy that kept its time, is older than the folder that was made for it.
 */
static bool is_older_than_folder(const char *path, int64_t modified_at_ns)
{
	char folder[PATH_MAX];
	struct statx status;
	if (!realpath(path, folder))
		return false;
	folder[pm_search_folder_length(folder)] = '\0';
	return statx(AT_FDCWD, folder, 0, STATX_BTIME, &status) == 0 &&
	       (status.stx_mask & STATX_BTIME) && modified_at_ns < nanoseconds_of(status.stx_btime);
}

/** The member of an archive has no path that statx() finds, and so no time. */
static void consider(const struct pm_search *search, const struct pm_elf_file *file,
		     struct pm_build_time *time)
{
	struct statx status;
	if (!file || statx(AT_FDCWD, file->facts.path, 0, STATX_MTIME | STATX_BTIME, &status) != 0)
		return;
	int64_t at_ns = nanoseconds_of(status.stx_mtime);
	if ((time->is_known && time->at_ns <= at_ns) ||
	    (is_in_cache(search, file->facts.path) &&
	     !is_older_than_folder(file->facts.path, at_ns)))
		return;
	bool is_copy = (status.stx_mask & STATX_BTIME) && nanoseconds_of(status.stx_btime) > at_ns;
	*time = (struct pm_build_time){ true, !is_copy, at_ns };
}

struct pm_build_time pm_build_time_of(struct pm_binary *binary, const struct pm_module *module)
{
	struct pm_search *search = binary->search;
	struct pm_build_time time = { 0 };
	consider(search, binary->file, &time);
	consider(search, pm_binary_debug_file(binary), &time);
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s%s", search->root, module->path);
	if (module->kind != PM_MODULE_FILE || pm_text_equal(path, binary->file->facts.path))
		return time;
	PM_AUTO(pm_elf_file) recorded = NULL;
	pm_search_pass_over(search, pm_search_open(search, path, &recorded));
	if (!recorded)
		return time;
	const struct pm_build_id id = pm_binary_id(binary);
	const struct pm_build_id recorded_id = pm_elf_file_id(recorded);
	if (pm_build_id_matches(&id, &recorded_id))
		consider(search, recorded, &time);
	return time;
}
