/* Telling the user how to give a profile to the compiler that built the program. */
#ifndef PM_PGO_USE_HINT_H
#define PM_PGO_USE_HINT_H

#include "base/notes.h"
#include "pgo/toolchain.h"

/** Follows the name of a program. */
#define PM_GO_RECIPE                                                                   \
	"was built by Go, which reads only pprof; record it with -g, convert with -o " \
	"default.pgo, "                                                                \
	"and build with -pgo=default.pgo"

/** What goes with -fauto-profile in that release of GCC. */
const char *pm_gcc_companion_flag(unsigned major);

/** These take the 95 of Rust 1.95. A flag that starts with -Z needs RUSTC_BOOTSTRAP=1. */
const char *pm_rustc_use_flag(unsigned minor);
const char *pm_rustc_discriminator_flag(unsigned minor);

/** Adds a note with the flags that read @profile from @path. */
void pm_note_profile_use(struct pm_notes *notes, const struct pm_compiler_profile *profile,
			 struct pm_toolchain toolchain, const char *path);
void pm_note_go_use(struct pm_notes *notes, const char *path);

#endif
