/* Whether an instruction is a call or a return. Most branch records do not say. */
#ifndef PM_ARCH_CONTROL_FLOW_H
#define PM_ARCH_CONTROL_FLOW_H

#include "arch/stack_effect.h"

enum pm_flow_kind { PM_FLOW_OTHER, PM_FLOW_CALL, PM_FLOW_RETURN };

struct pm_flow {
	enum pm_flow_kind kind; /* a tail call is a jump like any other */
	unsigned size;		/* of the instruction; 0 when it cannot be decoded */
};

static inline bool pm_flow_is_decoded(enum pm_architecture architecture)
{
	return architecture == PM_ARCH_X86_64 || architecture == PM_ARCH_I386 ||
	       architecture == PM_ARCH_AARCH64;
}

static inline struct pm_flow pm_flow_decode(enum pm_architecture architecture, const uint8_t *code,
					    size_t size)
{
	if (!pm_flow_is_decoded(architecture))
		return (struct pm_flow){ 0 };
	const struct pm_stack_effect effect = pm_transfer_of(architecture, code, size, 0);
	if (effect.transfer == PM_TRANSFER_CALL)
		return (struct pm_flow){ PM_FLOW_CALL, effect.size };
	return (struct pm_flow){ effect.transfer == PM_TRANSFER_RETURN ? PM_FLOW_RETURN :
									 PM_FLOW_OTHER,
				 effect.size };
}

#endif
