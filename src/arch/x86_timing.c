#include "arch/x86_timing.h"

#ifdef __x86_64__
#include <Zydis/Zydis.h>

static uint8_t resource_of(ZydisRegister name)
{
	switch (ZydisRegisterGetClass(name)) {
	case ZYDIS_REGCLASS_GPR8:
	case ZYDIS_REGCLASS_GPR16:
	case ZYDIS_REGCLASS_GPR32:
	case ZYDIS_REGCLASS_GPR64:
		return (uint8_t)(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64,
								  name) -
				 ZYDIS_REGISTER_RAX) %
		       PM_X86_NO_SOURCE;
	case ZYDIS_REGCLASS_XMM:
	case ZYDIS_REGCLASS_YMM:
	case ZYDIS_REGCLASS_ZMM:
		return (uint8_t)(PM_X86_FIRST_VECTOR + ZydisRegisterGetId(name));
	case ZYDIS_REGCLASS_FLAGS:
		return PM_X86_FLAGS;
	case ZYDIS_REGCLASS_X87:
	case ZYDIS_REGCLASS_MMX:
	case ZYDIS_REGCLASS_MASK:
		return name == ZYDIS_REGISTER_K0 ? PM_X86_NO_SOURCE : PM_X86_OTHER_REGISTERS;
	default:
		return PM_X86_NO_SOURCE;
	}
}

/** Round figures between those of recent AMD and Intel cores. */
static uint8_t cycles_of(const ZydisDecodedInstruction *facts, const ZydisDecodedOperand *operands)
{
	switch (facts->mnemonic) {
	case ZYDIS_MNEMONIC_PAUSE:
		return 60;
	case ZYDIS_MNEMONIC_RDTSC:
	case ZYDIS_MNEMONIC_RDTSCP:
	case ZYDIS_MNEMONIC_MFENCE:
		return 40;
	case ZYDIS_MNEMONIC_DIV:
	case ZYDIS_MNEMONIC_IDIV:
	case ZYDIS_MNEMONIC_FDIV:
	case ZYDIS_MNEMONIC_FDIVP:
	case ZYDIS_MNEMONIC_FSQRT:
	case ZYDIS_MNEMONIC_DIVPD ... ZYDIS_MNEMONIC_DIVSS:
	case ZYDIS_MNEMONIC_SQRTPD ... ZYDIS_MNEMONIC_SQRTSS:
	case ZYDIS_MNEMONIC_VDIVPD ... ZYDIS_MNEMONIC_VDIVSS:
	case ZYDIS_MNEMONIC_VSQRTPD ... ZYDIS_MNEMONIC_VSQRTSS:
		return PM_X86_DIVISION_CYCLES;
	case ZYDIS_MNEMONIC_MUL:
	case ZYDIS_MNEMONIC_IMUL:
	case ZYDIS_MNEMONIC_MULX:
	case ZYDIS_MNEMONIC_CRC32:
		return 3;
	default:
		break;
	}
	if (facts->attributes & ZYDIS_ATTRIB_HAS_LOCK)
		return 15;
	if (facts->meta.category == ZYDIS_CATEGORY_DATAXFER)
		return 0;
	bool is_float = facts->operand_count &&
			operands[0].element_type >= ZYDIS_ELEMENT_TYPE_FLOAT16 &&
			operands[0].element_type <= ZYDIS_ELEMENT_TYPE_FLOAT80;
	return is_float && facts->meta.category != ZYDIS_CATEGORY_LOGICAL_FP ? 3 : 1;
}

/** Such as `xor eax, eax`, which does not wait for the old value. */
static bool clears_register(const ZydisDecodedInstruction *facts,
			    const ZydisDecodedOperand *operands)
{
	if (facts->operand_count_visible < 2)
		return false;
	const ZydisDecodedOperand *last = &operands[facts->operand_count_visible - 1];
	return (facts->mnemonic == ZYDIS_MNEMONIC_XOR || facts->mnemonic == ZYDIS_MNEMONIC_PXOR ||
		facts->mnemonic == ZYDIS_MNEMONIC_VPXOR ||
		facts->meta.category == ZYDIS_CATEGORY_LOGICAL_FP) &&
	       last->type == ZYDIS_OPERAND_TYPE_REGISTER && last[-1].type == last->type &&
	       last[-1].reg.value == last->reg.value;
}

/** Puts @resource in the first place of @list that holds @empty, if there is one. */
static void add(uint8_t *list, size_t size, uint8_t empty, uint8_t resource)
{
	for (size_t i = 0; i < size && resource != PM_X86_NO_SOURCE; i++) {
		if (list[i] == empty || list[i] == resource) {
			list[i] = resource;
			return;
		}
	}
}

static void add_source(struct pm_x86_timing *timing, ZydisRegister name)
{
	add(timing->sources, PM_COUNTOF(timing->sources), PM_X86_NO_SOURCE, resource_of(name));
}

static void note_operand(const ZydisDecodedOperand *operand, bool ignores_sources,
			 struct pm_x86_timing *timing)
{
	bool is_hidden = operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
	bool is_read = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
	bool is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		if (is_hidden && operand->reg.value == ZYDIS_REGISTER_RSP)
			return;
		if (is_read && !ignores_sources)
			add_source(timing, operand->reg.value);
		if (is_written)
			add(timing->destinations, PM_COUNTOF(timing->destinations),
			    PM_X86_NO_DESTINATION, resource_of(operand->reg.value));
	} else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !is_hidden) {
		if (operand->mem.type == ZYDIS_MEMOP_TYPE_MEM) {
			timing->loads = is_read;
			timing->stores = is_written;
		} else if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
			add_source(timing, operand->mem.base);
			add_source(timing, operand->mem.index);
		}
	}
}

struct pm_x86_timing pm_x86_timing_of(const ZydisDecodedInstruction *facts,
				      const ZydisDecodedOperand *operands)
{
	struct pm_x86_timing timing = {
		.sources = { PM_X86_NO_SOURCE, PM_X86_NO_SOURCE, PM_X86_NO_SOURCE },
		.destinations = { PM_X86_NO_DESTINATION, PM_X86_NO_DESTINATION },
		.cycles = cycles_of(facts, operands),
	};
	ZydisInstructionCategory category = facts->meta.category;
	if (category == ZYDIS_CATEGORY_NOP || category == ZYDIS_CATEGORY_WIDENOP ||
	    category == ZYDIS_CATEGORY_PREFETCH)
		return timing;
	bool ignores_sources = clears_register(facts, operands);
	for (size_t i = 0; i < facts->operand_count; i++)
		note_operand(&operands[i], ignores_sources, &timing);
	return timing;
}
#endif
