/* Whether an instruction can start at a place, judged from the bytes before it. */
#ifndef PM_ARCH_INSTRUCTION_START_H
#define PM_ARCH_INSTRUCTION_START_H

#include "base/architecture.h"

enum pm_instruction_start {
	PM_INSIDE_INSTRUCTION,
	PM_AFTER_INSTRUCTION,
	PM_AFTER_CALL,
};

/**
 * @code has @size bytes and starts with an instruction; @place lies in it or at its end. Where
 * the bytes can be read in several ways, the answer is the highest enum value. Only for the
 * architectures of pm_flow_is_decoded().
 */
enum pm_instruction_start pm_instruction_start_at(enum pm_architecture architecture,
						  const uint8_t *code, size_t size, size_t place);

#endif
