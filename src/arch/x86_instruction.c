#include "arch/x86_instruction.h"

#ifdef __x86_64__
#include <Zydis/Zydis.h>

#define MODRM_REGISTER_FIELD 0x38
#define MODRM_RIP_RELATIVE 0x05
#define PREFIX_DS 0x3e /* means nothing in 64-bit code */
#define PREFIX_FS 0x64
#define PREFIX_GS 0x65
#define PREFIX_ADDRESS_SIZE 0x67

struct decoded {
	ZydisDecodedInstruction facts;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	const uint8_t *bytes;
	uint64_t next_vaddr;
};

static uint8_t general_register(ZydisRegister name)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
	bool is_general = whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15;
	return is_general ? (uint8_t)(whole - ZYDIS_REGISTER_RAX) : PM_X86_NO_REGISTER;
}

static void read_address(const struct decoded *decoded, const ZydisDecodedOperand *operand,
			 struct pm_x86_address *out)
{
	ZydisRegister base = operand->mem.base;
	bool is_relative = base == ZYDIS_REGISTER_RIP || base == ZYDIS_REGISTER_EIP;
	*out = (struct pm_x86_address){
		.displacement =
			(uint64_t)operand->mem.disp.value + (is_relative ? decoded->next_vaddr : 0),
		.base = general_register(base),
		.index = general_register(operand->mem.index),
		.scale = operand->mem.scale,
		.segment = operand->mem.segment == ZYDIS_REGISTER_FS ? PM_X86_FS :
			   operand->mem.segment == ZYDIS_REGISTER_GS ? PM_X86_GS :
								       PM_X86_FLAT,
		.is_32_bit = decoded->facts.address_width == 32,
	};
}

/** Where an interpreted operand is. PM_X86_NO_REGISTER for those that are not interpreted. */
static uint8_t read_place(const struct decoded *decoded, size_t index,
			  struct pm_x86_instruction *out)
{
	const ZydisDecodedOperand *operand = &decoded->operands[index];
	switch (operand->type) {
	case ZYDIS_OPERAND_TYPE_REGISTER:
		if (operand->reg.value >= ZYDIS_REGISTER_AH &&
		    operand->reg.value <= ZYDIS_REGISTER_BH)
			return PM_X86_NO_REGISTER;
		return general_register(operand->reg.value);
	case ZYDIS_OPERAND_TYPE_MEMORY:
		read_address(decoded, operand, &out->address);
		return PM_X86_MEMORY;
	case ZYDIS_OPERAND_TYPE_IMMEDIATE:
		out->immediate =
			operand->imm.value.u + (operand->imm.is_relative ? decoded->next_vaddr : 0);
		return PM_X86_IMMEDIATE;
	default:
		return PM_X86_NO_REGISTER;
	}
}

static bool category_only_computes(ZydisInstructionCategory category)
{
	switch (category) {
	case ZYDIS_CATEGORY_ADOX_ADCX:
	case ZYDIS_CATEGORY_AES:
	case ZYDIS_CATEGORY_AVX:
	case ZYDIS_CATEGORY_AVX2:
	case ZYDIS_CATEGORY_AVX512:
	case ZYDIS_CATEGORY_AVX512_BITALG:
	case ZYDIS_CATEGORY_AVX512_VBMI:
	case ZYDIS_CATEGORY_BINARY:
	case ZYDIS_CATEGORY_BITBYTE:
	case ZYDIS_CATEGORY_BLEND:
	case ZYDIS_CATEGORY_BMI1:
	case ZYDIS_CATEGORY_BMI2:
	case ZYDIS_CATEGORY_BROADCAST:
	case ZYDIS_CATEGORY_CMOV:
	case ZYDIS_CATEGORY_COMPRESS:
	case ZYDIS_CATEGORY_CONFLICT:
	case ZYDIS_CATEGORY_CONVERT:
	case ZYDIS_CATEGORY_DATAXFER:
	case ZYDIS_CATEGORY_EXPAND:
	case ZYDIS_CATEGORY_FCMOV:
	case ZYDIS_CATEGORY_FP16:
	case ZYDIS_CATEGORY_GFNI:
	case ZYDIS_CATEGORY_IFMA:
	case ZYDIS_CATEGORY_KMASK:
	case ZYDIS_CATEGORY_LOGICAL:
	case ZYDIS_CATEGORY_LOGICAL_FP:
	case ZYDIS_CATEGORY_LZCNT:
	case ZYDIS_CATEGORY_MMX:
	case ZYDIS_CATEGORY_PCLMULQDQ:
	case ZYDIS_CATEGORY_ROTATE:
	case ZYDIS_CATEGORY_SEMAPHORE:
	case ZYDIS_CATEGORY_SETCC:
	case ZYDIS_CATEGORY_SHA:
	case ZYDIS_CATEGORY_SHIFT:
	case ZYDIS_CATEGORY_SSE:
	case ZYDIS_CATEGORY_STTNI:
	case ZYDIS_CATEGORY_VAES:
	case ZYDIS_CATEGORY_VBMI2:
	case ZYDIS_CATEGORY_VEX:
	case ZYDIS_CATEGORY_VFMA:
	case ZYDIS_CATEGORY_VPCLMULQDQ:
	case ZYDIS_CATEGORY_X87_ALU:
		return true;
	default:
		return false;
	}
}

static bool is_on_allow_list(const ZydisDecodedInstruction *facts)
{
	switch (facts->mnemonic) {
	case ZYDIS_MNEMONIC_CLC:
	case ZYDIS_MNEMONIC_STC:
	case ZYDIS_MNEMONIC_CMC:
	case ZYDIS_MNEMONIC_LAHF:
	case ZYDIS_MNEMONIC_SAHF:
		return true;
	default:
		return category_only_computes(facts->meta.category) &&
		       !(facts->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) &&
		       (facts->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
			facts->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX ||
			facts->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX);
	}
}

/** False for a register that a copy of a thread does not have, such as a segment's. */
static bool note_register(ZydisRegister name, struct pm_x86_native *native)
{
	switch (ZydisRegisterGetClass(name)) {
	case ZYDIS_REGCLASS_GPR8:
	case ZYDIS_REGCLASS_GPR16:
	case ZYDIS_REGCLASS_GPR32:
	case ZYDIS_REGCLASS_GPR64:
		native->general_registers |= 1U << general_register(name);
		return true;
	case ZYDIS_REGCLASS_XMM:
	case ZYDIS_REGCLASS_YMM:
	case ZYDIS_REGCLASS_ZMM:
		native->vector_registers |= 1U << ZydisRegisterGetId(name);
		return true;
	case ZYDIS_REGCLASS_MASK:
		native->mask_registers |= 1U << ZydisRegisterGetId(name);
		return true;
	case ZYDIS_REGCLASS_FLAGS:
		native->uses_flags = true;
		return true;
	case ZYDIS_REGCLASS_X87:
	case ZYDIS_REGCLASS_MMX:
		return true;
	default:
		return name == ZYDIS_REGISTER_MXCSR || name == ZYDIS_REGISTER_X87CONTROL ||
		       name == ZYDIS_REGISTER_X87STATUS || name == ZYDIS_REGISTER_X87TAG;
	}
}

/** The buffer is always aligned, so a fault that the real address would cause must be foreseen. */
static bool needs_alignment(const ZydisDecodedInstruction *facts, size_t size)
{
	switch (facts->meta.exception_class) {
	case ZYDIS_EXCEPTION_CLASS_SSE1:
	case ZYDIS_EXCEPTION_CLASS_AVX1:
	case ZYDIS_EXCEPTION_CLASS_E1:
	case ZYDIS_EXCEPTION_CLASS_E1NF:
		return size >= 16;
	default:
		return facts->mnemonic == ZYDIS_MNEMONIC_CMPXCHG16B;
	}
}

static bool note_memory(const struct decoded *decoded, const ZydisDecodedOperand *operand,
			struct pm_x86_instruction *out)
{
	size_t size = operand->size / 8;
	if (out->size || !size || size > PM_X86_MAX_ACCESS_BYTES ||
	    operand->mem.type != ZYDIS_MEMOP_TYPE_MEM ||
	    operand->encoding != ZYDIS_OPERAND_ENCODING_MODRM_RM)
		return false;
	read_address(decoded, operand, &out->address);
	out->size = (uint8_t)size;
	out->writes_memory = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
	out->needs_alignment = needs_alignment(&decoded->facts, size);
	return true;
}

/** Replaces the addressing bytes by a displacement from the instruction, left for the caller. */
static void redirect_memory(const struct decoded *decoded, struct pm_x86_native *native)
{
	const ZydisDecodedInstruction *facts = &decoded->facts;
	for (size_t i = 0; i < facts->raw.prefix_count; i++) {
		uint8_t prefix = native->code[i];
		if (prefix == PREFIX_FS || prefix == PREFIX_GS || prefix == PREFIX_ADDRESS_SIZE)
			native->code[i] = PREFIX_DS;
	}
	size_t modrm_at = facts->raw.modrm.offset;
	native->code[modrm_at] =
		(native->code[modrm_at] & MODRM_REGISTER_FIELD) | MODRM_RIP_RELATIVE;
	native->displacement_at = (uint8_t)(modrm_at + 1);
	size_t rest_at = modrm_at + 1 + ((facts->attributes & ZYDIS_ATTRIB_HAS_SIB) != 0) +
			 facts->raw.disp.size / 8;
	size_t new_rest_at = native->displacement_at + sizeof(int32_t);
	memset(native->code + native->displacement_at, 0, sizeof(int32_t));
	memcpy(native->code + new_rest_at, decoded->bytes + rest_at, facts->length - rest_at);
	native->length = (uint8_t)(new_rest_at + facts->length - rest_at);
}

static enum pm_x86_kind prepare_native(const struct decoded *decoded,
				       struct pm_x86_instruction *out, struct pm_x86_native *native)
{
	const ZydisDecodedInstruction *facts = &decoded->facts;
	if (!is_on_allow_list(facts))
		return PM_X86_REFUSED;
	*native = (struct pm_x86_native){
		.length = facts->length,
		.clears_upper_lanes = facts->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY,
	};
	out->size = 0;
	for (size_t i = 0; i < facts->operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];
		bool is_allowed = operand->type == ZYDIS_OPERAND_TYPE_REGISTER ?
					  note_register(operand->reg.value, native) :
				  operand->type == ZYDIS_OPERAND_TYPE_MEMORY ?
					  note_memory(decoded, operand, out) :
					  operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
		if (!is_allowed)
			return PM_X86_REFUSED;
	}
	memcpy(native->code, decoded->bytes, facts->length);
	if (out->size)
		redirect_memory(decoded, native);
	return native->length <= PM_X86_MAX_LENGTH ? PM_X86_NATIVE : PM_X86_REFUSED;
}

/** With its bit offset in a register, a bit test reaches any distance from its memory operand. */
static enum pm_x86_kind decode_bit_test(const struct decoded *decoded,
					struct pm_x86_instruction *out,
					struct pm_x86_native *native)
{
	enum pm_x86_kind kind = prepare_native(decoded, out, native);
	if (kind != PM_X86_NATIVE || !out->size ||
	    decoded->operands[1].type != ZYDIS_OPERAND_TYPE_REGISTER)
		return kind;
	out->source = general_register(decoded->operands[1].reg.value);
	return PM_X86_NATIVE_BIT_TEST;
}

/** A third of all instructions are plain moves, which are quicker to interpret than to call. */
static enum pm_x86_kind decode_move(const struct decoded *decoded, struct pm_x86_instruction *out,
				    struct pm_x86_native *native)
{
	const ZydisDecodedOperand *operands = decoded->operands;
	out->destination = read_place(decoded, 0, out);
	out->source = read_place(decoded, 1, out);
	out->size = (uint8_t)(operands[out->source == PM_X86_IMMEDIATE ? 0 : 1].size / 8);
	if (out->destination == PM_X86_NO_REGISTER || out->source == PM_X86_NO_REGISTER ||
	    (out->destination != PM_X86_MEMORY && operands[0].size < 32))
		return prepare_native(decoded, out, native);
	return PM_X86_MOVE;
}

/** For branches, pushes and pops, whose other widths no compiler uses. */
static enum pm_x86_kind decode_wide(const struct decoded *decoded, enum pm_x86_kind kind,
				    struct pm_x86_instruction *out)
{
	const ZydisDecodedInstruction *facts = &decoded->facts;
	if (facts->operand_width != 64 || facts->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
		return PM_X86_REFUSED;
	/* AMD and Intel disagree on what a size prefix does to a branch, unless REX.W overrides it.
	 */
	if ((facts->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) && !facts->raw.rex.W)
		return PM_X86_REFUSED;
	if ((kind == PM_X86_LOOP || kind == PM_X86_JUMP_IF_COUNT_ZERO) &&
	    facts->address_width != 64)
		return PM_X86_REFUSED;
	out->size = sizeof(uint64_t);
	out->condition = facts->opcode & 0xf;
	if (!facts->operand_count_visible)
		return kind;
	out->source = out->destination = read_place(decoded, 0, out);
	return out->source == PM_X86_NO_REGISTER ? PM_X86_REFUSED : kind;
}

static enum pm_x86_kind decode_string(const ZydisDecodedInstruction *facts,
				      struct pm_x86_instruction *out)
{
	if (facts->address_width != 64 ||
	    (facts->attributes & (ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS)))
		return PM_X86_REFUSED;
	out->size = facts->opcode & 1 ? facts->operand_width / 8 : 1;
	out->repeat = facts->attributes & ZYDIS_ATTRIB_HAS_REPNE ? PM_X86_WHILE_UNEQUAL :
		      facts->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE) ?
								   PM_X86_WHILE_EQUAL :
								   PM_X86_ONCE;
	switch (facts->opcode & ~1) {
	case 0xa4:
		return PM_X86_MOVE_STRING;
	case 0xa6:
		return PM_X86_COMPARE_STRING;
	case 0xaa:
		return PM_X86_STORE_STRING;
	case 0xae:
		return PM_X86_SCAN_STRING;
	default:
		return PM_X86_REFUSED;
	}
}

static enum pm_x86_kind decode_gather(const struct decoded *decoded, struct pm_x86_instruction *out)
{
	const ZydisDecodedInstruction *facts = &decoded->facts;
	read_address(decoded, &decoded->operands[1], &out->address);
	out->destination = (uint8_t)ZydisRegisterGetId(decoded->operands[0].reg.value);
	out->source = (uint8_t)ZydisRegisterGetId(decoded->operands[2].reg.value);
	out->size = facts->raw.vex.W ? 8 : 4;
	out->gather.index_vector = (uint8_t)ZydisRegisterGetId(decoded->operands[1].mem.index);
	out->gather.index_bytes = facts->opcode & 1 ? 8 : 4;
	out->gather.count =
		facts->avx.vector_length / 8 / PM_MAX(out->size, out->gather.index_bytes);
	return PM_X86_GATHER;
}

static enum pm_x86_kind decode_by_category(const struct decoded *decoded,
					   struct pm_x86_instruction *out,
					   struct pm_x86_native *native)
{
	const ZydisDecodedInstruction *facts = &decoded->facts;
	bool is_jcc =
		facts->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
		(facts->opcode & 0xf0) == (facts->opcode_map == ZYDIS_OPCODE_MAP_0F ? 0x80 : 0x70);
	switch (facts->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
		return is_jcc ? decode_wide(decoded, PM_X86_JUMP_IF, out) : PM_X86_REFUSED;
	case ZYDIS_CATEGORY_NOP:
	case ZYDIS_CATEGORY_WIDENOP:
	case ZYDIS_CATEGORY_PREFETCH:
		return PM_X86_NO_OPERATION;
	case ZYDIS_CATEGORY_SYSCALL:
		return PM_X86_SYSTEM_CALL;
	case ZYDIS_CATEGORY_STRINGOP:
		return decode_string(facts, out);
	case ZYDIS_CATEGORY_AVX2GATHER:
		return decode_gather(decoded, out);
	default:
		return prepare_native(decoded, out, native);
	}
}

static enum pm_x86_kind decode_by_name(const struct decoded *decoded,
				       struct pm_x86_instruction *out, struct pm_x86_native *native)
{
	ZydisMnemonic mnemonic = decoded->facts.mnemonic;
	switch (mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVZX:
		return decode_move(decoded, out, native);
	case ZYDIS_MNEMONIC_LEA:
		out->destination = read_place(decoded, 0, out);
		read_address(decoded, &decoded->operands[1], &out->address);
		out->address.segment = PM_X86_FLAT;
		out->size = decoded->facts.operand_width / 8;
		return out->size >= 4 ? PM_X86_LOAD_ADDRESS : PM_X86_REFUSED;
	case ZYDIS_MNEMONIC_PUSH:
		return decode_wide(decoded, PM_X86_PUSH, out);
	case ZYDIS_MNEMONIC_POP:
		return decode_wide(decoded, PM_X86_POP, out);
	case ZYDIS_MNEMONIC_LEAVE:
		return decode_wide(decoded, PM_X86_LEAVE, out);
	case ZYDIS_MNEMONIC_JMP:
		return decode_wide(decoded, PM_X86_JUMP, out);
	case ZYDIS_MNEMONIC_JRCXZ:
		return decode_wide(decoded, PM_X86_JUMP_IF_COUNT_ZERO, out);
	case ZYDIS_MNEMONIC_LOOP:
		return decode_wide(decoded, PM_X86_LOOP, out);
	case ZYDIS_MNEMONIC_CALL:
		return decode_wide(decoded, PM_X86_CALL, out);
	case ZYDIS_MNEMONIC_RET:
		return decode_wide(decoded, PM_X86_RETURN, out);
	case ZYDIS_MNEMONIC_BT:
	case ZYDIS_MNEMONIC_BTC:
	case ZYDIS_MNEMONIC_BTR:
	case ZYDIS_MNEMONIC_BTS:
		return decode_bit_test(decoded, out, native);
	case ZYDIS_MNEMONIC_CLD:
	case ZYDIS_MNEMONIC_STD:
		out->immediate = mnemonic == ZYDIS_MNEMONIC_STD;
		return PM_X86_SET_DIRECTION;
	case ZYDIS_MNEMONIC_VZEROALL:
	case ZYDIS_MNEMONIC_VZEROUPPER:
		out->immediate = mnemonic == ZYDIS_MNEMONIC_VZEROUPPER ? 16 : 0;
		return PM_X86_ZERO_VECTORS;
	case ZYDIS_MNEMONIC_RDTSC:
	case ZYDIS_MNEMONIC_RDTSCP:
		out->immediate = mnemonic == ZYDIS_MNEMONIC_RDTSCP;
		return PM_X86_READ_CLOCK;
	case ZYDIS_MNEMONIC_ENDBR64:
	case ZYDIS_MNEMONIC_RDSSPQ: /* as without a shadow stack; unwinders ask with it */
	case ZYDIS_MNEMONIC_PAUSE:
	case ZYDIS_MNEMONIC_LFENCE:
	case ZYDIS_MNEMONIC_MFENCE:
	case ZYDIS_MNEMONIC_SFENCE:
		return PM_X86_NO_OPERATION;
	default:
		return decode_by_category(decoded, out, native);
	}
}

void pm_x86_decode(const uint8_t *bytes, size_t size, uint64_t vaddr,
		   struct pm_x86_instruction *out, struct pm_x86_native *out_native)
{
	*out = (struct pm_x86_instruction){ .kind = PM_X86_REFUSED, .length = (uint8_t)size };
	ZydisDecoder decoder;
	ZydisDecoderContext context;
	struct decoded decoded;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, &context, bytes, size,
							&decoded.facts)) ||
	    !ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, &decoded.facts,
						     decoded.operands,
						     decoded.facts.operand_count)))
		return;
	decoded.bytes = bytes;
	decoded.next_vaddr = vaddr + decoded.facts.length;
	out->length = decoded.facts.length;
	out->kind = decode_by_name(&decoded, out, out_native);
	if (out->kind != PM_X86_REFUSED)
		out->timing = pm_x86_timing_of(&decoded.facts, decoded.operands);
}
#endif
