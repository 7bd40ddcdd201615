#include "arch/stack_effect.h"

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

struct pm_stack_effect pm_transfer_of(enum pm_architecture architecture, const uint8_t *code,
				      size_t size, uint64_t address)
{
	return decode(architecture, false, code, size, address);
}
