/* What an instruction does to the flow of control, which few branch records say themselves. */
#ifndef PM_ARCH_CONTROL_FLOW_H
#define PM_ARCH_CONTROL_FLOW_H

#include "base/architecture.h"

enum pm_flow_kind { PM_FLOW_OTHER, PM_FLOW_CALL, PM_FLOW_RETURN };

struct pm_flow {
	enum pm_flow_kind kind; /* a tail call is a jump like any other */
	unsigned size;		/* of the instruction; 0 when it cannot be decoded */
};

/** True for x86 and AArch64. */
bool pm_flow_is_decoded(enum pm_architecture architecture);
struct pm_flow pm_flow_decode(enum pm_architecture architecture, const uint8_t *code, size_t size);

#endif
