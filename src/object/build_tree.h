/* A *build tree* is a folder that the user names in place of each binary in it. */
#ifndef PM_OBJECT_BUILD_TREE_H
#define PM_OBJECT_BUILD_TREE_H

#include "object/binaries.h"

/**
 * Whether @module ran in @folder, or the folder holds a copy of it, as when it was installed or ran
 * on another machine. @folder must be among the debug folders of @binaries.
 */
struct pm_error *pm_build_tree_holds(const char *folder, struct pm_binaries *binaries,
				     const struct pm_module *module, bool *out);

typedef PM_VECTOR(struct pm_binary *) pm_binary_list;

/** Appends the programs and libraries in such a @folder, at any depth. Copies are listed too. */
struct pm_error *pm_build_tree_list(const char *folder, struct pm_binaries *binaries,
				    pm_binary_list *out);

#endif
