/* Runs the user's build command with more flags, and checks that they took effect. */
#ifndef PM_OPTIMIZE_BUILD_H
#define PM_OPTIMIZE_BUILD_H

#include "optimize/loop.h"

/** All zeros is the plain build. The strings are the loop's, so this may be copied. */
struct pm_build {
	const char *flags[PM_BY_COUNT];	   /* with PM_HOOK_SEPARATOR after each; or NULL */
	const char *profiles[PM_BY_COUNT]; /* a file that the compiler has to read; or NULL */
	bool keeps_symbols;
};

/** @flags ends with NULL. */
void pm_build_add(struct pm_loop *loop, struct pm_build *build, enum pm_built_by compiler,
		  const char *const *flags);
struct pm_error *pm_build_run(struct pm_loop *loop, const struct pm_build *build);
/** Whether the latest build's Clang accepts @flags, with the @mode -c or -shared. */
bool pm_build_clang_takes(struct pm_loop *loop, const char *mode, const char *const *flags);
/** The error for a build that left @path as it was. */
struct pm_error *pm_build_missed(const char *path);

#endif
