#include "arch/control_flow.h"

#include "base/cursor.h"

#include <Zydis/Zydis.h>

#define A64_BYTES 4

static struct pm_flow decode_x86(bool is_64_bit, const uint8_t *code, size_t size)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction decoded;
	ZydisMachineMode mode =
		is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32;
	ZydisDecoderInit(&decoder, mode, is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, &decoded)))
		return (struct pm_flow){ 0 };
	if (decoded.mnemonic == ZYDIS_MNEMONIC_CALL)
		return (struct pm_flow){ PM_FLOW_CALL, decoded.length };
	return (struct pm_flow){ decoded.mnemonic == ZYDIS_MNEMONIC_RET ? PM_FLOW_RETURN :
									  PM_FLOW_OTHER,
				 decoded.length };
}

static struct pm_flow decode_a64(const uint8_t *code, size_t size)
{
	static const struct {
		uint32_t mask;
		uint32_t bits;
		enum pm_flow_kind kind;
	} patterns[] = {
		{ 0xfc000000, 0x94000000, PM_FLOW_CALL }, /* BL */
		{ 0xfeff0000, 0xd63f0000, PM_FLOW_CALL }, /* BLR, with authentication or without */
		{ 0xffff0000, 0xd65f0000, PM_FLOW_RETURN }, /* RET, likewise */
	};
	if (size < A64_BYTES)
		return (struct pm_flow){ 0 };
	uint32_t word = pm_load_u32(code, PM_HOST_IS_BIG_ENDIAN);
	for (size_t i = 0; i < PM_COUNTOF(patterns); i++) {
		if ((word & patterns[i].mask) == patterns[i].bits)
			return (struct pm_flow){ patterns[i].kind, A64_BYTES };
	}
	return (struct pm_flow){ PM_FLOW_OTHER, A64_BYTES };
}

bool pm_flow_is_decoded(enum pm_architecture architecture)
{
	return architecture == PM_ARCH_X86_64 || architecture == PM_ARCH_I386 ||
	       architecture == PM_ARCH_AARCH64;
}

struct pm_flow pm_flow_decode(enum pm_architecture architecture, const uint8_t *code, size_t size)
{
	if (!pm_flow_is_decoded(architecture))
		return (struct pm_flow){ 0 };
	if (architecture == PM_ARCH_AARCH64)
		return decode_a64(code, size);
	return decode_x86(architecture == PM_ARCH_X86_64, code, size);
}
