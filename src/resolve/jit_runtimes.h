/* The runtimes that compile code as they run, and what each must be told for its code to show. */
#ifndef PM_RESOLVE_JIT_RUNTIMES_H
#define PM_RESOLVE_JIT_RUNTIMES_H

#include "machine/space.h"

/** Each remedy is an order, such as "run java with ...". NULL where the runtime has no way. */
struct pm_jit_runtime {
	const char *for_names;
	const char *for_times;	 /* names from a jitdump, which stay right when code is replaced */
	const char *for_callers; /* NULL too where it keeps frame pointers unasked */
};

/** The runtime that the program or library at @path is, or NULL. */
const struct pm_jit_runtime *pm_jit_runtime_of_file(const char *path);
/** The runtime among the files of @space. One that we do not know gets general remedies. */
const struct pm_jit_runtime *pm_jit_runtime_of_space(const struct pm_space *space);

#endif
