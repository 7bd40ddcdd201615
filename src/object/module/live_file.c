#include "object/module/live_file.h"

#include "base/text.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

char *pm_path_before_deletion(const char *path)
{
	bool is_deleted = pm_text_ends_with(path, PM_DELETED_SUFFIX);
	return strndup(path, strlen(path) - (is_deleted ? strlen(PM_DELETED_SUFFIX) : 0));
}

static bool leads_to(DIR *links, const char *name, const char *path)
{
	char target[PATH_MAX + sizeof(PM_DELETED_SUFFIX)];
	ssize_t length = readlinkat(dirfd(links), name, target, sizeof(target) - 1);
	target[PM_MAX(length, 0)] = '\0';
	if (!pm_text_starts_with(target, path))
		return false;
	const char *rest = target + strlen(path);
	return !*rest || pm_text_equal(rest, PM_DELETED_SUFFIX);
}

bool pm_live_mapping_find(int32_t pid, const char *path, struct pm_live_mapping *out)
{
	char folder[32];
	snprintf(folder, sizeof(folder), "/proc/%d/map_files", pid);
	DIR *links = opendir(folder);
	if (!links)
		return false;
	bool is_found = false;
	for (const struct dirent *entry; !is_found && (entry = readdir(links));) {
		const char *digits = entry->d_name;
		is_found = leads_to(links, entry->d_name, path) &&
			   pm_text_scan_u64(&digits, 16, &out->start_vaddr);
		if (is_found)
			snprintf(out->link, sizeof(out->link), "%s/%.40s", folder, entry->d_name);
	}
	closedir(links);
	return is_found;
}
