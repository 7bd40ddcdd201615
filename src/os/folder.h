/* Whole folders: listing, creating and removing them. */
#ifndef PM_OS_FOLDER_H
#define PM_OS_FOLDER_H

#include "base/arena.h"
#include "base/vector.h"

struct pm_folder_list {
	PM_VECTOR(const char *) paths; /* from the folder, sorted */
	struct pm_arena arena;
};

/** Adds the regular files at any depth in @path. A folder that is not there has none. */
struct pm_error *pm_folder_list(const char *path, struct pm_folder_list *list);
void pm_folder_list_fini(struct pm_folder_list *list);

/** A new folder in the temporary directory. The caller frees its absolute path. */
struct pm_error *pm_folder_make_temporary(char **out_path);
/** Removes @path and what is in it, without following links or entering other file systems. */
void pm_folder_remove(const char *path);

#endif
