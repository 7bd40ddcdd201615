/* Machine code as text, for x86 and AArch64. One thread uses a disassembler at a time. */
#ifndef PM_ARCH_DISASSEMBLER_H
#define PM_ARCH_DISASSEMBLER_H

#include "base/architecture.h"
#include "base/error.h"

enum pm_jump_kind {
	PM_JUMP_NONE,
	PM_JUMP_CONDITIONAL,
	PM_JUMP_DIRECT, /* a call too */
	PM_JUMP_INDIRECT,
	PM_JUMP_RETURN,
};

struct pm_disassembled {
	unsigned size; /* at least 1: bytes that are no known instruction are shown as data */
	enum pm_jump_kind jump;
	bool has_target; /* a direct jump, or an operand that is relative to the instruction */
	uint64_t target_elf_addr;
	char text[256];
};

struct pm_disassembler;

/** On x86, @is_intel chooses Intel's syntax over AT&T's. */
struct pm_error *pm_disassembler_new(bool is_intel, struct pm_disassembler **out);
void pm_disassembler_free(struct pm_disassembler *disassembler);
/** Comes before the first instruction of @architecture. Fails if that cannot be disassembled. */
struct pm_error *pm_disassembler_prepare(struct pm_disassembler *disassembler,
					 enum pm_architecture architecture);
/** The instruction at the start of @code, which has @size bytes and at least one. */
void pm_disassemble(struct pm_disassembler *disassembler, const uint8_t *code, size_t size,
		    uint64_t elf_addr, struct pm_disassembled *out);

#endif
