/* The processors in a CPU_MAP or EVENT_UPDATE record, which come as a list, a mask or a range. */
#ifndef PM_PERFDATA_CPU_MAP_H
#define PM_PERFDATA_CPU_MAP_H

#include "base/cursor.h"
#include "base/error.h"

/** Gets the processors from @first to @last. -1 stands for any processor. */
typedef struct pm_error *pm_cpu_visitor(void *context, int first, int last);

/** Stops at the first error of @visit, or where @body overruns. */
struct pm_error *pm_cpu_map_read(struct pm_cursor *body, pm_cpu_visitor *visit, void *context);

#endif
