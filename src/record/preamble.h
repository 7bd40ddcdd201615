/* What a recording says before its records: the events, and the machine that it was made on. */
#ifndef PM_RECORD_PREAMBLE_H
#define PM_RECORD_PREAMBLE_H

#include "perfdata/writer.h"
#include "record/events/plan.h"

struct pm_error *pm_preamble_write(struct pm_writer *writer, const struct pm_plan *plan);

#endif
