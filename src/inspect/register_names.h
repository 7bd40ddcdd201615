/* What perf calls the registers of a sample. */
#ifndef PM_INSPECT_REGISTER_NAMES_H
#define PM_INSPECT_REGISTER_NAMES_H

#include "base/architecture.h"

struct pm_register_name {
	char text[16];
};

/** For a @bit of the sample's register mask; "unknown" where there is no name. */
struct pm_register_name pm_register_name(enum pm_architecture architecture, unsigned bit);

#endif
