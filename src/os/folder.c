#include "os/folder.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#define MAX_DEPTH 16

static struct pm_error *list_below(const char *root, const char *inside, unsigned depth,
				   struct pm_folder_list *list)
{
	const char *path = pm_arena_printf(&list->arena, "%s/%s", root, inside);
	PM_TRY_ALLOC(path);
	DIR *folder = opendir(path);
	if (!folder)
		return errno == ENOENT ? NULL : pm_error_system(errno, "%s", path);
	struct pm_error *error = NULL;
	for (const struct dirent *entry; !error && (entry = readdir(folder));) {
		struct stat status;
		if (entry->d_name[0] == '.' ||
		    fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
			continue;
		const char *name = pm_arena_printf(&list->arena, "%s%s%s", inside, entry->d_name,
						   S_ISDIR(status.st_mode) ? "/" : "");
		if (!name)
			error = pm_error_nomem();
		else if (S_ISREG(status.st_mode))
			error = PM_VECTOR_PUSH(&list->paths, name);
		else if (S_ISDIR(status.st_mode) && depth < MAX_DEPTH)
			error = list_below(root, name, depth + 1, list);
	}
	closedir(folder);
	return error;
}

static int compare_paths(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

struct pm_error *pm_folder_list(const char *path, struct pm_folder_list *list)
{
	PM_TRY(list_below(path, "", 0, list));
	pm_sort((void *)list->paths.items, list->paths.count, sizeof(*list->paths.items),
		compare_paths);
	return NULL;
}

void pm_folder_list_fini(struct pm_folder_list *list)
{
	PM_VECTOR_FINI(&list->paths);
	pm_arena_fini(&list->arena);
}

struct pm_error *pm_folder_make_temporary(char **out_path)
{
	const char *directory = pm_file_temporary_directory();
	PM_AUTO_FREE char *absolute = realpath(directory, NULL);
	PM_AUTO_FREE char *path = NULL;
	if (absolute && asprintf(&path, "%s/perfmill-XXXXXX", absolute) < 0) {
		path = NULL;
		return pm_error_nomem();
	}
	if (!path || !mkdtemp(path))
		return pm_error_system(errno, "cannot create a folder in %s (set TMPDIR)",
				       directory);
	*out_path = PM_MOVE(path);
	return NULL;
}

static int remove_entry(const char *path, const struct stat *status PM_UNUSED, int kind PM_UNUSED,
			struct FTW *place PM_UNUSED)
{
	(void)remove(path);
	return 0;
}

void pm_folder_remove(const char *path)
{
	(void)nftw(path, remove_entry, MAX_DEPTH, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
