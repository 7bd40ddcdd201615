/* Finds perfmill's own files: the libraries that it preloads into programs, and its command. */
#ifndef PM_OS_OWN_LIBRARY_H
#define PM_OS_OWN_LIBRARY_H

#include "base/arena.h"
#include "base/error.h"

/**
 * Gives the absolute path of the file @name, in a form that LD_PRELOAD can hold: where the real one
 * has a space, a colon or a dollar sign, it leads through a link in /tmp.
 */
struct pm_error *pm_own_library_find(const char *name, struct pm_arena *arena,
				     const char **out_path);
/** Such a path must not be stored, as anyone could take its place once /tmp is emptied. */
bool pm_own_library_is_linked(const char *path);
/** Gives the absolute path that starts the running command again. */
struct pm_error *pm_own_command_find(struct pm_arena *arena, const char **out_path);
/** For the library inside another program: gives the command that was installed with it. */
struct pm_error *pm_installed_command_find(struct pm_arena *arena, const char **out_path);

#endif
