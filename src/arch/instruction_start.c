#include "arch/instruction_start.h"

#include "arch/control_flow.h"

#define LONGEST_X86_BYTES 15
#define A64_BYTES 4
#define WINDOW_BYTES 64

/*
 * One of any 15 bytes in a row starts an x86 instruction, so decoding on from each of them finds
 * all true starts. The false trails join the true one within a few instructions.
 */
enum pm_instruction_start pm_instruction_start_at(enum pm_architecture architecture,
						  const uint8_t *code, size_t size, size_t place)
{
	size_t first = place > WINDOW_BYTES ? place - WINDOW_BYTES : 0;
	size_t seeds = first ? LONGEST_X86_BYTES : 1;
	if (architecture == PM_ARCH_AARCH64) {
		first = PM_ALIGN_UP(first, A64_BYTES);
		seeds = 1;
	}
	uint8_t starts[WINDOW_BYTES + LONGEST_X86_BYTES + 1] = { 0 };
	memset(starts, PM_AFTER_INSTRUCTION, seeds);
	for (size_t at = first; at < place; at++) {
		if (starts[at - first] == PM_INSIDE_INSTRUCTION)
			continue;
		struct pm_flow flow = pm_flow_decode(architecture, code + at, size - at);
		/* It is data, or newer than the decoder: what follows may start anywhere. */
		size_t shortest = flow.size ? flow.size : 1;
		uint8_t kind = flow.kind == PM_FLOW_CALL ? PM_AFTER_CALL : PM_AFTER_INSTRUCTION;
		uint8_t *next = &starts[at - first + shortest];
		*next = PM_MAX(*next, kind);
	}
	return starts[place - first];
}
