#include "arch/branch_size.h"

#include "base/cursor.h"

#include <Zydis/Zydis.h>

/* Bits 26 to 28 of A64's branch, exception and system instructions. */
#define A64_GROUP_MASK 0x1c000000
#define A64_BRANCH_GROUP 0x14000000
#define A64_BYTES 4

static unsigned x86_branch_size(bool is_64_bit, const uint8_t *code, size_t size)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction instruction;
	ZydisDecoderInit(&decoder,
			 is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
			 is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, &instruction)))
		return 0;
	switch (instruction.meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
	case ZYDIS_CATEGORY_UNCOND_BR:
	case ZYDIS_CATEGORY_CALL:
	case ZYDIS_CATEGORY_RET:
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_SYSRET:
	case ZYDIS_CATEGORY_INTERRUPT:
		return instruction.length;
	default:
		return 0;
	}
}

unsigned pm_branch_size(enum pm_architecture architecture, const uint8_t *code, size_t size)
{
	if (architecture == PM_ARCH_X86_64 || architecture == PM_ARCH_I386)
		return x86_branch_size(architecture == PM_ARCH_X86_64, code, size);
	if (architecture != PM_ARCH_AARCH64)
		return 1;
	struct pm_cursor word = pm_cursor_little_endian(code, size);
	return (pm_cursor_u32(&word) & A64_GROUP_MASK) == A64_BRANCH_GROUP ? A64_BYTES : 0;
}
