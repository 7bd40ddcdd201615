/* The flags that each compiler gets, for the build that is recorded and for the final one. */
#ifndef PM_OPTIMIZE_FLAGS_H
#define PM_OPTIMIZE_FLAGS_H

#include "optimize/build.h"

/** What a build is given, so that counts of its code find their way back to the source. */
enum pm_build_style {
	PM_STYLE_LINES,
	/*
	 * Lines, in a *literal* build: one whose code is not moved, merged or copied. A compiler
	 * reads a profile before it does these things, and needs the counts of that stage.
	 */
	PM_STYLE_LITERAL,
	PM_STYLE_PROBES,
};

/** Adds the flags for all compilers. */
void pm_flags_for_recording(struct pm_loop *loop, enum pm_build_style style,
			    struct pm_build *build);
/** Adds the flags by which the compiler of @recorded, a build in @style, uses the profile. */
void pm_flags_for_profile(struct pm_loop *loop, const struct pm_project_binary *recorded,
			  enum pm_build_style style, const char *path, struct pm_build *build);

#endif
