/* Gathers what a recording tells of the machine that wrote it, for finding its files. */
#ifndef PM_MACHINE_ORIGIN_H
#define PM_MACHINE_ORIGIN_H

#include "object/module/module.h"
#include "perfdata/reader.h"

/** Borrows @reader and its @input. */
struct pm_error *pm_origin_init(struct pm_origin *origin, const struct pm_input *input,
				const struct pm_reader *reader);
void pm_origin_fini(struct pm_origin *origin);

#endif
