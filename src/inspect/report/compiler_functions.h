/* `report` of a compiler profile: its functions by weight. */
#ifndef PM_INSPECT_REPORT_COMPILER_FUNCTIONS_H
#define PM_INSPECT_REPORT_COMPILER_FUNCTIONS_H

#include "inspect/report/report.h"
#include "profile/compiler_profile.h"

/** Appends a row for each function of an ordered profile. Fails when none has a count. */
struct pm_error *pm_compiler_functions_put(const struct pm_compiler_profile *profile,
					   const struct pm_report_options *options,
					   struct pm_buffer *out);

#endif
