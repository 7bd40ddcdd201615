/* The runtimes that compile code as they run, and what each must be told for its code to show. */
#ifndef PM_RESOLVE_JIT_RUNTIMES_H
#define PM_RESOLVE_JIT_RUNTIMES_H

#include "machine/space.h"

#define PM_JIT_RUNTIME_COUNT 10

/** Each remedy is an order, such as "run java with ...". NULL where the runtime has no way. */
struct pm_jit_runtime {
	const char *files[4]; /* patterns for the base name of its program or library */
	const char *for_names;
	const char *for_times;	 /* names from a jitdump, which stay right when code is replaced */
	const char *for_callers; /* NULL too where it keeps frame pointers unasked */
};

/** The last stands for all that we do not know. */
extern const struct pm_jit_runtime pm_jit_runtimes[PM_JIT_RUNTIME_COUNT];

/** Spares matching the same files for each of many processes. All zeros is an empty one. */
struct pm_jit_runtime_cache {
	uint8_t places[8192]; /* by a recording's module index: in the table, plus 1 */
};

/** The runtime among the files of @space. Of several, the first in the table. */
const struct pm_jit_runtime *pm_jit_runtime_of_space(const struct pm_space *space,
						     struct pm_jit_runtime_cache *cache);

#endif
