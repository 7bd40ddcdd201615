#include "arch/disassembler.h"

#include "base/cursor.h"
#include "base/late_library.h"

#include <Zydis/Zydis.h>
#include <capstone.h>
#include <stdio.h>

#define CAPSTONE_LIBRARY PM_SONAME("libcapstone", CS_API_MAJOR)
#define CAPSTONE_FUNCTIONS(EACH) \
	EACH(cs_open)            \
	EACH(cs_close)           \
	EACH(cs_disasm)          \
	EACH(cs_free)
#define A64_BYTES 4

/* Loading Capstone's tables would add a quarter to the start of every command, so it waits. */
struct capstone {
	CAPSTONE_FUNCTIONS(PM_LATE_MEMBER)
	csh handle;
};

struct pm_disassembler {
	enum pm_architecture architecture;
	ZydisDecoder decoder;
	ZydisFormatter formatter;
	struct capstone capstone;
};

struct pm_error *pm_disassembler_new(bool is_intel, struct pm_disassembler **out)
{
	static const ZyanUPointer as_objdump[][2] = {
		{ ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, false },
		{ ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, true },
		{ ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED },
		{ ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED },
	};
	PM_TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	ZydisFormatterInit(&(*out)->formatter,
			   is_intel ? ZYDIS_FORMATTER_STYLE_INTEL : ZYDIS_FORMATTER_STYLE_ATT);
	for (size_t i = 0; i < PM_COUNTOF(as_objdump); i++)
		ZydisFormatterSetProperty(&(*out)->formatter, as_objdump[i][0], as_objdump[i][1]);
	return NULL;
}

void pm_disassembler_free(struct pm_disassembler *disassembler)
{
	if (!disassembler)
		return;
	if (disassembler->capstone.handle)
		disassembler->capstone.cs_close(&disassembler->capstone.handle);
	free(disassembler);
}

static struct pm_error *open_capstone(struct capstone *capstone)
{
	if (capstone->handle || (PM_LATE_LOAD(CAPSTONE_LIBRARY, CAPSTONE_FUNCTIONS, capstone) &&
				 capstone->cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN,
						   &capstone->handle) == CS_ERR_OK))
		return NULL;
	return pm_error_new(PM_EUNSUPPORTED,
			    "AArch64 code needs " CAPSTONE_LIBRARY "; install Capstone");
}

struct pm_error *pm_disassembler_prepare(struct pm_disassembler *disassembler,
					 enum pm_architecture architecture)
{
	disassembler->architecture = architecture;
	if (architecture == PM_ARCH_AARCH64)
		return open_capstone(&disassembler->capstone);
	if (architecture == PM_ARCH_X86_64)
		ZydisDecoderInit(&disassembler->decoder, ZYDIS_MACHINE_MODE_LONG_64,
				 ZYDIS_STACK_WIDTH_64);
	else if (architecture == PM_ARCH_I386)
		ZydisDecoderInit(&disassembler->decoder, ZYDIS_MACHINE_MODE_LEGACY_32,
				 ZYDIS_STACK_WIDTH_32);
	else
		return pm_error_new(PM_EUNSUPPORTED, "only x86 and AArch64 code is disassembled");
	return NULL;
}

static enum pm_jump_kind x86_jump_kind(const ZydisDecodedInstruction *instruction)
{
	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
		return PM_JUMP_CONDITIONAL;
	case ZYDIS_CATEGORY_UNCOND_BR:
	case ZYDIS_CATEGORY_CALL:
		return instruction->raw.imm[0].is_relative ? PM_JUMP_DIRECT : PM_JUMP_INDIRECT;
	case ZYDIS_CATEGORY_RET:
		return PM_JUMP_RETURN;
	default:
		return PM_JUMP_NONE;
	}
}

static bool disassemble_x86(const struct pm_disassembler *disassembler, const uint8_t *code,
			    size_t size, uint64_t elf_addr, struct pm_disassembled *out)
{
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&disassembler->decoder, code, size, &instruction,
					       operands)) ||
	    ZYAN_FAILED(ZydisFormatterFormatInstruction(&disassembler->formatter, &instruction,
							operands, instruction.operand_count_visible,
							out->text, sizeof(out->text), elf_addr,
							NULL)))
		return false;
	out->size = instruction.length;
	out->jump = x86_jump_kind(&instruction);
	for (unsigned i = 0; i < instruction.operand_count_visible; i++) {
		const ZydisDecodedOperand *operand = &operands[i];
		ZyanU64 target;
		if ((operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
		     operand->mem.base == ZYDIS_REGISTER_RIP) &&
		    ZYAN_SUCCESS(
			    ZydisCalcAbsoluteAddress(&instruction, operand, elf_addr, &target))) {
			out->has_target = true;
			out->target_elf_addr = target;
		}
	}
	return true;
}

/** From the encodings in the Arm manual, which newer instructions than Capstone's follow too. */
static void find_a64_jump(uint32_t word, uint64_t elf_addr, struct pm_disassembled *out)
{
	static const struct {
		uint32_t mask, value;
		enum pm_jump_kind jump;
		uint8_t shift, bits; /* of the distance, in words */
	} forms[] = {
		{ 0x7c000000, 0x14000000, PM_JUMP_DIRECT, 0, 26 },	/* b, bl */
		{ 0xff000000, 0x54000000, PM_JUMP_CONDITIONAL, 5, 19 }, /* b.cond */
		{ 0x7e000000, 0x34000000, PM_JUMP_CONDITIONAL, 5, 19 }, /* cbz, cbnz */
		{ 0x7e000000, 0x36000000, PM_JUMP_CONDITIONAL, 5, 14 }, /* tbz, tbnz */
		{ 0xfedf0000, 0xd61f0000, PM_JUMP_INDIRECT },		/* br, blr */
		{ 0xffff0000, 0xd65f0000, PM_JUMP_RETURN },
	};
	for (size_t i = 0; i < PM_COUNTOF(forms); i++) {
		if ((word & forms[i].mask) != forms[i].value)
			continue;
		uint64_t span = UINT64_C(1) << forms[i].bits;
		uint64_t words = ((word >> forms[i].shift) % span ^ span / 2) - span / 2;
		out->jump = forms[i].jump;
		out->has_target = forms[i].bits != 0;
		out->target_elf_addr = elf_addr + words * A64_BYTES;
	}
}

static bool disassemble_a64(const struct capstone *capstone, const uint8_t *code, size_t size,
			    uint64_t elf_addr, struct pm_disassembled *out)
{
	if (size < A64_BYTES)
		return false;
	struct pm_cursor cursor = pm_cursor_over(code, A64_BYTES, PM_HOST_IS_BIG_ENDIAN);
	uint32_t word = pm_cursor_u32(&cursor);
	out->size = A64_BYTES;
	find_a64_jump(word, elf_addr, out);
	cs_insn *instruction;
	if (!capstone->cs_disasm(capstone->handle, code, A64_BYTES, elf_addr, 1, &instruction)) {
		snprintf(out->text, sizeof(out->text), ".inst 0x%08x", word);
		return true;
	}
	snprintf(out->text, sizeof(out->text), "%s%s%s", instruction->mnemonic,
		 *instruction->op_str ? " " : "", instruction->op_str);
	capstone->cs_free(instruction, 1);
	return true;
}

void pm_disassemble(struct pm_disassembler *disassembler, const uint8_t *code, size_t size,
		    uint64_t elf_addr, struct pm_disassembled *out)
{
	*out = (struct pm_disassembled){ .size = 1 };
	bool is_known =
		disassembler->architecture == PM_ARCH_AARCH64 ?
			disassemble_a64(&disassembler->capstone, code, size, elf_addr, out) :
			disassemble_x86(disassembler, code, size, elf_addr, out);
	if (!is_known)
		snprintf(out->text, sizeof(out->text), ".byte 0x%02x", code[0]);
}
