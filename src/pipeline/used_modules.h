/* Finds the modules that a recording's samples have an address in. */
#ifndef PM_PIPELINE_USED_MODULES_H
#define PM_PIPELINE_USED_MODULES_H

#include "pipeline/pipeline.h"

/** All zeros is an empty one. The modules are the recording's, so use them in a finish(). */
struct pm_used_modules {
	PM_VECTOR(const struct pm_module *) by_index; /* NULL for those that are not used */
	uint64_t samples;
	bool has_trace; /* some of them were made from it */
};

void pm_used_modules_fini(struct pm_used_modules *used);
struct pm_consumer pm_find_used_modules(struct pm_used_modules *used);

#endif
