/* The flags of a branch entry in perf's words. */
#ifndef PM_INSPECT_BRANCH_TEXT_H
#define PM_INSPECT_BRANCH_TEXT_H

#include "base/architecture.h"
#include "perfdata/sample.h"

/** Such as "COND" or "RET"; "" when the type was not recorded. */
const char *pm_branch_type_name(uint64_t flags, enum pm_architecture architecture);
/** Such as "SPEC_WRONG_PATH"; "" when it was not recorded. */
const char *pm_branch_speculation_name(uint64_t flags);

static inline unsigned pm_branch_cycles(uint64_t flags)
{
	return (flags >> PM_BRANCH_CYCLES_SHIFT) & UINT16_MAX;
}

#endif
