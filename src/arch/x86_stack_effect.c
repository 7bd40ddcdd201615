#include "arch/stack_effect.h"

#include <Zydis/Zydis.h>

struct decoded {
	ZydisDecodedInstruction facts;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	const struct pm_register_layout *layout;
};

/** The DWARF number of @name, if that is a whole general register. */
static unsigned number_of(const struct decoded *decoded, ZydisRegister name)
{
	static const uint8_t x86_64_numbers[] = { 0, 2, 1,  3,	7,  6,	4,  5,
						  8, 9, 10, 11, 12, 13, 14, 15 };
	if (decoded->layout->word_size == 8 && name >= ZYDIS_REGISTER_RAX &&
	    name <= ZYDIS_REGISTER_R15)
		return x86_64_numbers[name - ZYDIS_REGISTER_RAX];
	if (decoded->layout->word_size == 4 && name >= ZYDIS_REGISTER_EAX &&
	    name <= ZYDIS_REGISTER_EDI)
		return name - ZYDIS_REGISTER_EAX;
	return PM_NO_REGISTER;
}

static unsigned register_of(const struct decoded *decoded, const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ?
		       number_of(decoded, operand->reg.value) :
		       PM_NO_REGISTER;
}

/** The register of an address that is only a register and a displacement. */
static unsigned base_of(const struct decoded *decoded, const ZydisDecodedOperand *operand)
{
	bool is_plain = operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
			operand->mem.index == ZYDIS_REGISTER_NONE &&
			operand->mem.segment != ZYDIS_REGISTER_FS &&
			operand->mem.segment != ZYDIS_REGISTER_GS;
	return is_plain ? number_of(decoded, operand->mem.base) : PM_NO_REGISTER;
}

static bool add_move(struct pm_stack_effect *effect, enum pm_move_kind kind, unsigned number,
		     unsigned base, int64_t offset)
{
	if (base == PM_NO_REGISTER || (number == PM_NO_REGISTER && kind != PM_MOVE_STORE))
		return false;
	pm_stack_effect_add(effect, kind, number, base, offset);
	return true;
}

static bool describe_mov(const struct decoded *decoded, struct pm_stack_effect *effect)
{
	const ZydisDecodedOperand *to = &decoded->operands[0];
	const ZydisDecodedOperand *from = &decoded->operands[1];
	if (to->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return add_move(effect, PM_MOVE_STORE, register_of(decoded, from),
				base_of(decoded, to), to->mem.disp.value);
	if (from->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return add_move(effect, PM_MOVE_LOAD, register_of(decoded, to),
				base_of(decoded, from), from->mem.disp.value);
	if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		effect->constant = from->imm.value.u;
	return add_move(effect, PM_MOVE_COPY, register_of(decoded, to), register_of(decoded, from),
			0);
}

static bool describe_pop(const struct decoded *decoded, unsigned number,
			 struct pm_stack_effect *effect)
{
	unsigned stack_pointer = decoded->layout->stack_pointer;
	add_move(effect, PM_MOVE_LOAD, number, stack_pointer, 0);
	return add_move(effect, PM_MOVE_COPY, stack_pointer, stack_pointer,
			decoded->facts.operand_width / 8);
}

/** False for an instruction that is no plain move of words. */
static bool describe_moves(const struct decoded *decoded, struct pm_stack_effect *effect)
{
	const struct pm_register_layout *layout = decoded->layout;
	const ZydisDecodedOperand *second = &decoded->operands[1];
	unsigned first = register_of(decoded, &decoded->operands[0]);
	int64_t width = decoded->facts.operand_width / 8;
	switch (decoded->facts.mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
		return describe_mov(decoded, effect);
	case ZYDIS_MNEMONIC_LEA:
		return add_move(effect, PM_MOVE_COPY, first, base_of(decoded, second),
				second->mem.disp.value);
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		return second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
		       add_move(effect, PM_MOVE_COPY, first, first,
				decoded->facts.mnemonic == ZYDIS_MNEMONIC_ADD ?
					second->imm.value.s :
					-second->imm.value.s);
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFD:
	case ZYDIS_MNEMONIC_PUSHFQ:
		add_move(effect, PM_MOVE_STORE, first, layout->stack_pointer, -width);
		return add_move(effect, PM_MOVE_COPY, layout->stack_pointer, layout->stack_pointer,
				-width);
	case ZYDIS_MNEMONIC_POP:
		return first != layout->stack_pointer && describe_pop(decoded, first, effect);
	case ZYDIS_MNEMONIC_POPFD:
	case ZYDIS_MNEMONIC_POPFQ:
		return describe_pop(decoded, PM_NO_REGISTER, effect);
	case ZYDIS_MNEMONIC_LEAVE:
		add_move(effect, PM_MOVE_COPY, layout->stack_pointer, layout->frame_pointer, 0);
		return describe_pop(decoded, layout->frame_pointer, effect);
	default:
		return false;
	}
}

static uint64_t written_registers(const struct decoded *decoded)
{
	uint64_t written = 0;
	for (size_t i = 0; i < decoded->facts.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];
		if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
		    !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		unsigned number = number_of(
			decoded, ZydisRegisterGetLargestEnclosing(decoded->facts.machine_mode,
								  operand->reg.value));
		if (number != PM_NO_REGISTER)
			written |= UINT64_C(1) << number;
	}
	return written;
}

static enum pm_transfer transfer_of(const ZydisDecodedInstruction *facts)
{
	if (facts->mnemonic == ZYDIS_MNEMONIC_CALL)
		return PM_TRANSFER_CALL;
	if (facts->mnemonic == ZYDIS_MNEMONIC_JMP)
		return PM_TRANSFER_JUMP;
	if (facts->mnemonic == ZYDIS_MNEMONIC_RET)
		return PM_TRANSFER_RETURN;
	if (facts->mnemonic == ZYDIS_MNEMONIC_UD2 || facts->mnemonic == ZYDIS_MNEMONIC_INT3 ||
	    facts->mnemonic == ZYDIS_MNEMONIC_HLT)
		return PM_TRANSFER_TRAP;
	return facts->raw.imm[0].is_relative ? PM_TRANSFER_BRANCH : PM_TRANSFER_NONE;
}

struct pm_stack_effect pm_x86_stack_effect(bool is_64_bit, bool with_moves, const uint8_t *code,
					   size_t size, uint64_t address)
{
	ZydisDecoder decoder;
	ZydisDecoderContext context;
	struct decoded decoded;
	const ZydisDecodedInstruction *facts = &decoded.facts;
	ZydisDecoderInit(&decoder,
			 is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
			 is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, !with_moves);
	if (ZYAN_FAILED(
		    ZydisDecoderDecodeInstruction(&decoder, &context, code, size, &decoded.facts)))
		return (struct pm_stack_effect){ 0 };
	struct pm_stack_effect effect = { facts->length, transfer_of(facts) };
	effect.is_system_call =
		facts->mnemonic == ZYDIS_MNEMONIC_SYSCALL || facts->mnemonic == ZYDIS_MNEMONIC_INT;
	if (effect.transfer != PM_TRANSFER_NONE) {
		effect.is_direct = facts->raw.imm[0].is_relative;
		effect.target = address + facts->length + (uint64_t)facts->raw.imm[0].value.s;
		effect.is_through_table = facts->raw.modrm.mod == 0 && facts->raw.modrm.rm == 5;
		return effect;
	}
	if (!with_moves)
		return effect;
	decoded.layout = pm_register_layout(PM_ARCH_X86_64, !is_64_bit);
	memset(decoded.operands, 0, 2 * sizeof(*decoded.operands));
	if (ZYAN_FAILED(ZydisDecoderDecodeOperands(&decoder, &context, facts, decoded.operands,
						   facts->operand_count)))
		return (struct pm_stack_effect){ 0 };
	if (!describe_moves(&decoded, &effect))
		effect.clobbered = written_registers(&decoded);
	return effect;
}
