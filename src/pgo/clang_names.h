/*
 * Clang looks a function's profile up under its name up to the first dot, unless
 * -funique-internal-linkage-names gave it a suffix. Its own front end makes names with dots for the
 * versions of a function for several targets, and for OpenMP regions.
 */
#ifndef PM_PGO_CLANG_NAMES_H
#define PM_PGO_CLANG_NAMES_H

#include "profile/compiler_profile.h"

/** Moves the counts of such functions to where Clang finds them. For profiles of lines. */
struct pm_error *pm_clang_names_apply(struct pm_compiler_profile *profile);

/** Whether @name is one of Rust's older kind with a dot in it, which LLVM never finds. */
bool pm_name_is_cut_by_llvm(const char *name);

#endif
