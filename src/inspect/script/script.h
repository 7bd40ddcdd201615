/* The consumer that prints a recording as `perf script` does, or as lines of JSON. */
#ifndef PM_INSPECT_SCRIPT_SCRIPT_H
#define PM_INSPECT_SCRIPT_SCRIPT_H

#include "inspect/script/options.h"

struct pm_consumer pm_script_consumer(struct pm_script *script);

#endif
