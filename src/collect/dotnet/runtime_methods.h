/*
 * A perf map from the methods that an EventPipe trace lists. The runtime's own map lacks
 * precompiled methods, its jitdump may stop early, and before .NET 8 neither can be turned on.
 */
#ifndef PM_COLLECT_DOTNET_RUNTIME_METHODS_H
#define PM_COLLECT_DOTNET_RUNTIME_METHODS_H

#include "base/input.h"

/**
 * Appends a line for each method that the runtime's own map lacks: the precompiled ones, and those
 * whose names are not ASCII. With @with_compiled, all the JIT's others too.
 */
struct pm_error *pm_runtime_methods_put_map(struct pm_input *nettrace, bool with_compiled,
					    struct pm_buffer *out);

#endif
