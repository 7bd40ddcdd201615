#include "record/events/cgroups.h"

#include "base/text.h"

#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>

/** The perf_event controller is in the unified hierarchy, unless it has an old one of its own. */
static void find_root(struct pm_buffer *out)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	if (!mounts)
		return;
	char strings[2 * PATH_MAX];
	for (struct mntent mount; getmntent_r(mounts, &mount, strings, sizeof(strings));) {
		bool is_own =
			pm_text_equal(mount.mnt_type, "cgroup") && hasmntopt(&mount, "perf_event");
		if (is_own || (!out->size && pm_text_equal(mount.mnt_type, "cgroup2"))) {
			out->size = 0;
			pm_buffer_text(out, mount.mnt_dir);
		}
		if (is_own)
			break;
	}
	endmntent(mounts);
}

struct pm_error *pm_cgroup_find(const char *name, struct pm_arena *arena, const char **out_path)
{
	PM_SCOPED(pm_buffer) buffer = { 0 };
	find_root(&buffer);
	const char *root = pm_buffer_string(&buffer);
	if (!*root)
		return pm_error_new(PM_ESYSTEM,
				    "no control groups are mounted here; record with -p instead");
	const char *inside = pm_text_starts_with(name, root) ? name + strlen(root) : name;
	const char *path = pm_arena_printf(arena, "%s/%s", root, inside + (*inside == '/'));
	PM_TRY_ALLOC(path);
	struct stat status;
	if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
		return pm_error_new(PM_ESYSTEM,
				    "there is no control group '%s' in %s; /proc/PID/cgroup names "
				    "that of a process",
				    name, root);
	*out_path = path;
	return NULL;
}
