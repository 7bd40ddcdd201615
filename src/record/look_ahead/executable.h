/* What a program's file says about whether ptrace, or an agent, would get in its way. */
#ifndef PM_RECORD_LOOK_AHEAD_EXECUTABLE_H
#define PM_RECORD_LOOK_AHEAD_EXECUTABLE_H

#include "base/macros.h"

struct pm_executable_traits {
	bool is_static;
	bool calls_ptrace;
	bool checks_leaks; /* LeakSanitizer traces all threads of its own process when that ends */
};

/** All false for what is no 64-bit ELF file. */
struct pm_executable_traits pm_executable_examine(const char *path);

#endif
