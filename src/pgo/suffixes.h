/*
 * Optimizers add suffixes, such as ".cold" or ".isra.0", to the names of the functions that they
 * split or clone. A compiler looks a function up in a profile without some of them.
 */
#ifndef PM_PGO_SUFFIXES_H
#define PM_PGO_SUFFIXES_H

#include "profile/compiler_profile.h"

/** Which suffixes of clones and split parts come off a name. */
enum pm_suffix_rule {
	PM_SUFFIXES_KEPT,
	PM_SUFFIXES_ALL, /* everything from the first dot, as up to GCC 15 */
	PM_SUFFIXES_GCC_16,
	PM_SUFFIXES_LLVM,
};

/** The length of what is left of @name. */
size_t pm_name_length(const char *name, enum pm_suffix_rule rule);
/** The length of the function's name in "f.cold" or "f.__part.1"; otherwise that of @name. */
size_t pm_name_length_unsplit(const char *name);
/**
 * Takes suffixes off every name, and adds up what comes to have the same one. For GCC 16, inlined
 * constructors and destructors also get the name of their symbol.
 */
struct pm_error *pm_suffixes_cut(struct pm_compiler_profile *profile, enum pm_suffix_rule rule);
/** Puts into the empty @out what that makes of one name. */
void pm_name_put_cut(const char *name, enum pm_suffix_rule rule, struct pm_buffer *out);

#endif
