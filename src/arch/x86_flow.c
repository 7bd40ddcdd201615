/* Where an x86-64 instruction that only computes takes vector values from, and puts them. */
#include "arch/x86_instruction.h"

#ifdef __x86_64__
#include <Zydis/Zydis.h>

static bool is_masked(const ZydisDecodedInstruction *facts)
{
	ZydisMaskMode mode = facts->avx.mask.mode;
	return mode == ZYDIS_MASK_MODE_MERGING || mode == ZYDIS_MASK_MODE_ZEROING ||
	       mode == ZYDIS_MASK_MODE_CONTROL || mode == ZYDIS_MASK_MODE_CONTROL_ZEROING;
}

/** Such as `pxor xmm0, xmm0`, whose result is the same whatever the register held. */
static bool makes_a_constant(const ZydisDecodedInstruction *facts,
			     const ZydisDecodedOperand *operands)
{
	switch (facts->mnemonic) {
	case ZYDIS_MNEMONIC_PXOR:
	case ZYDIS_MNEMONIC_XORPS:
	case ZYDIS_MNEMONIC_XORPD:
	case ZYDIS_MNEMONIC_VPXOR:
	case ZYDIS_MNEMONIC_VPXORD:
	case ZYDIS_MNEMONIC_VPXORQ:
	case ZYDIS_MNEMONIC_VXORPS:
	case ZYDIS_MNEMONIC_VXORPD:
	case ZYDIS_MNEMONIC_PCMPEQB:
	case ZYDIS_MNEMONIC_PCMPEQD:
	case ZYDIS_MNEMONIC_VPCMPEQB:
	case ZYDIS_MNEMONIC_VPCMPEQD:
		break;
	default:
		return false;
	}
	const ZydisDecodedOperand *last = &operands[facts->operand_count_visible - 1];
	return !is_masked(facts) && last->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       last->reg.value == last[-1].reg.value;
}

static void note_vector(const ZydisDecodedInstruction *facts, const ZydisDecodedOperand *operand,
			struct pm_x86_flow *flow)
{
	uint32_t bit = 1U << ZydisRegisterGetId(operand->reg.value);
	bool is_legacy = facts->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
	if (operand->actions != ZYDIS_OPERAND_ACTION_WRITE || (is_legacy && operand->size < 128)) {
		flow->reads.lows |= bit;
		if (ZydisRegisterGetClass(operand->reg.value) != ZYDIS_REGCLASS_XMM)
			flow->reads.highs |= bit;
	}
	if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) {
		flow->writes.lows |= bit;
		flow->writes.highs |= is_legacy ? 0 : bit;
	}
}

static void note_register(const ZydisDecodedInstruction *facts, const ZydisDecodedOperand *operand,
			  struct pm_x86_flow *flow)
{
	bool is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
	switch (ZydisRegisterGetClass(operand->reg.value)) {
	case ZYDIS_REGCLASS_XMM:
	case ZYDIS_REGCLASS_YMM:
	case ZYDIS_REGCLASS_ZMM:
		note_vector(facts, operand, flow);
		break;
	case ZYDIS_REGCLASS_MASK: {
		uint8_t bit = (uint8_t)(1U << ZydisRegisterGetId(operand->reg.value));
		bool is_unused =
			operand->encoding == ZYDIS_OPERAND_ENCODING_MASK && !is_masked(facts);
		if (operand->actions != ZYDIS_OPERAND_ACTION_WRITE && !is_unused)
			flow->reads.masks |= bit;
		flow->writes.masks |= is_written ? bit : 0;
		break;
	}
	case ZYDIS_REGCLASS_MMX:
		flow->uses_x87 = true;
		break;
	default:
		flow->writes_other_registers |= is_written;
	}
}

static bool is_plain_store(const ZydisDecodedInstruction *facts, const ZydisDecodedOperand *operand)
{
	return operand->actions == ZYDIS_OPERAND_ACTION_WRITE && !is_masked(facts) &&
	       (facts->meta.category == ZYDIS_CATEGORY_DATAXFER ||
		facts->meta.category == ZYDIS_CATEGORY_SETCC);
}

struct pm_x86_flow pm_x86_flow_of(const ZydisDecodedInstruction *facts,
				  const ZydisDecodedOperand *operands)
{
	struct pm_x86_flow flow = { .uses_x87 = facts->meta.category == ZYDIS_CATEGORY_X87_ALU ||
						facts->meta.category == ZYDIS_CATEGORY_FCMOV };
	for (const ZydisDecodedOperand *operand = operands;
	     operand < operands + facts->operand_count; operand++) {
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
			note_register(facts, operand, &flow);
		} else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
			flow.reads_memory = !is_plain_store(facts, operand);
			flow.writes_memory = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
		}
	}
	if (makes_a_constant(facts, operands))
		flow.reads = (struct pm_x86_vector_set){ 0 };
	return flow;
}
#endif
