#include "arch/stack_effect.h"

#include "arch/x86_common.h"
#include "base/cursor.h"

static struct pm_stack_effect decode(enum pm_architecture architecture, bool with_moves,
				     const uint8_t *code, size_t size, uint64_t address)
{
	if (architecture != PM_ARCH_AARCH64)
		return pm_x86_stack_effect(architecture == PM_ARCH_X86_64, with_moves, code, size,
					   address);
	if (size < sizeof(uint32_t) || address % sizeof(uint32_t))
		return (struct pm_stack_effect){ 0 };
	return pm_a64_stack_effect(pm_load_u32(code, PM_HOST_IS_BIG_ENDIAN), address);
}

struct pm_stack_effect pm_stack_effect_of(enum pm_architecture architecture, const uint8_t *code,
					  size_t size, uint64_t address)
{
	return decode(architecture, true, code, size, address);
}

static bool only_computes(enum pm_x86_kind kind)
{
	return kind == PM_X86_NO_OPERATION || kind == PM_X86_MOVE || kind == PM_X86_OPERATE ||
	       kind == PM_X86_LOAD_ADDRESS || kind == PM_X86_PUSH || kind == PM_X86_POP;
}

struct pm_stack_effect pm_transfer_of(enum pm_architecture architecture, const uint8_t *code,
				      size_t size, uint64_t address)
{
	/* Whole functions are swept, and this takes a tenth of the time of the full decoder. */
	struct pm_x86_instruction common;
	if (architecture == PM_ARCH_X86_64 && size >= PM_X86_COMMON_BYTES &&
	    pm_x86_decode_common(code, address, &common)) {
		if (only_computes(common.kind))
			return (struct pm_stack_effect){ common.length };
		if (common.kind == PM_X86_JUMP_IF)
			return (struct pm_stack_effect){ common.length, PM_TRANSFER_BRANCH,
							 .is_direct = true,
							 .target = common.immediate };
	}
	return decode(architecture, false, code, size, address);
}
