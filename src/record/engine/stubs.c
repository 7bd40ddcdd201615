#include "record/engine/stubs.h"

#ifdef __x86_64__
#include <cpuid.h>

#define XSAVE_LEAF 0xd
#define XSAVE_XMM_AT 160
#define RFLAGS_OVERFLOW_BIT 11
#define CALLEE_SAVED (1U << PM_X86_RBX | 1U << PM_X86_RSP | 1U << PM_X86_RBP | 0xfU << PM_X86_R12)

enum xsave_part { XSAVE_YMM_HIGH = 2, XSAVE_MASKS = 5, XSAVE_ZMM_HIGH = 6, XSAVE_ZMM_16_TO_31 = 7 };
enum direction { LOAD, STORE };

/** The rest of the stub then gives our registers back. */
bool pm_stubs_skip_fault(struct pm_stubs *stubs, ucontext_t *context)
{
	greg_t *ip = &context->uc_mcontext.gregs[REG_RIP];
	if ((uintptr_t)*ip - (uintptr_t)stubs->code >= stubs->code_size || stubs->has_faulted)
		return false;
	stubs->has_faulted = true;
	*ip += stubs->running_length;
	return true;
}

/** Not __builtin_cpu_supports(), which asks the processor at every start of a program. */
static unsigned widest_vector_bytes(void)
{
	unsigned a, b, c, d;
	__cpuid(1, a, b, c, d);
	if (!(c & bit_OSXSAVE))
		return 16;
	unsigned enabled_parts;
	__asm__("xgetbv" : "=a"(enabled_parts), "=d"(d) : "c"(0));
	if (!(enabled_parts >> XSAVE_ZMM_16_TO_31 & 1))
		return enabled_parts >> XSAVE_YMM_HIGH & 1 ? 32 : 16;
	__cpuid_count(7, 0, a, b, c, d);
	return b & bit_AVX512BW ? 64 : 32;
}

bool pm_stubs_init(struct pm_stubs *stubs)
{
	stubs->vector_bytes = widest_vector_bytes();
	for (unsigned part = XSAVE_YMM_HIGH; part <= XSAVE_ZMM_16_TO_31 && stubs->vector_bytes > 16;
	     part++) {
		unsigned size, flags, unused;
		__cpuid_count(XSAVE_LEAF, part, size, stubs->xsave_offsets[part], flags, unused);
		if ((uint64_t)stubs->xsave_offsets[part] + size > PM_XSAVE_BYTES)
			return false;
	}
	return true;
}

void pm_stubs_load_state(struct pm_stubs *stubs, const struct pm_thread_state *state)
{
	struct pm_register_file *registers = &stubs->registers;
	const uint32_t *offsets = stubs->xsave_offsets;
	stubs->has_faulted = false;
	memcpy(registers->general, state->general, sizeof(state->general));
	registers->flags = (uint16_t)((state->flags & 0xff) << 8 |
				      ((state->flags >> RFLAGS_OVERFLOW_BIT) & 1));
	for (size_t i = 0; i < 16; i++) {
		uint8_t *vector = registers->vectors[i];
		memcpy(vector, state->xsave + XSAVE_XMM_AT + 16 * i, 16);
		if (stubs->vector_bytes >= 32)
			memcpy(vector + 16, state->xsave + offsets[XSAVE_YMM_HIGH] + 16 * i, 16);
		if (stubs->vector_bytes == 64)
			memcpy(vector + 32, state->xsave + offsets[XSAVE_ZMM_HIGH] + 32 * i, 32);
	}
	if (stubs->vector_bytes == 64) {
		memcpy(registers->vectors[16], state->xsave + offsets[XSAVE_ZMM_16_TO_31],
		       16 * PM_VECTOR_BYTES);
		memcpy(registers->masks, state->xsave + offsets[XSAVE_MASKS],
		       sizeof(registers->masks));
	}
	__asm__ volatile("fxrstor64 %0"
			 :
			 : "m"(state->xsave)
			 : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
			   "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
}

static void emit(struct pm_stubs *stubs, const uint8_t *bytes, size_t size)
{
	memcpy(stubs->code + stubs->code_size, bytes, size);
	stubs->code_size += size;
}

#define EMIT(stubs, ...) \
	emit(stubs, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

/** Points the displacement at @field_at, in the instruction just emitted, to @target. */
static void aim(struct pm_stubs *stubs, size_t field_at, const void *target)
{
	int32_t distance = (int32_t)((intptr_t)target - (intptr_t)(stubs->code + stubs->code_size));
	memcpy(stubs->code + field_at, &distance, sizeof(distance));
}

/** Ends an instruction with the operands "register @number, [rip + @target]". */
static void emit_operands(struct pm_stubs *stubs, unsigned number, const void *target)
{
	EMIT(stubs, (number & 7) << 3 | 5, 0, 0, 0, 0);
	aim(stubs, stubs->code_size - sizeof(int32_t), target);
}

static void move_general(struct pm_stubs *stubs, enum direction direction, unsigned numbers,
			 const uint64_t *slots)
{
	for (; numbers; numbers &= numbers - 1) {
		unsigned number = (unsigned)__builtin_ctz(numbers);
		EMIT(stubs, number < 8 ? 0x48 : 0x4c, direction == LOAD ? 0x8b : 0x89); /* mov */
		emit_operands(stubs, number, &slots[number]);
	}
}

static void move_vectors(struct pm_stubs *stubs, enum direction direction,
			 const struct pm_x86_native *native)
{
	unsigned bytes = native->clears_upper_lanes ? stubs->vector_bytes : 16;
	uint8_t opcode = direction == LOAD ? 0x6f : 0x7f;
	for (uint32_t numbers = native->vector_registers; numbers; numbers &= numbers - 1) {
		unsigned number = (unsigned)__builtin_ctz(numbers);
		/* VEX and EVEX hold the high bits of a register's number inverted. */
		uint8_t bit_3 = number & 8 ? 0 : 0x80;
		uint8_t bit_4 = number & 16 ? 0 : 0x10;
		if (bytes == 64) /* vmovdqu64 zmm */
			EMIT(stubs, 0x62, bit_3 | bit_4 | 0x61, 0xfe, 0x48, opcode);
		else if (bytes == 32) /* vmovdqu ymm */
			EMIT(stubs, 0xc5, bit_3 | 0x7e, opcode);
		else /* movdqu xmm */
			EMIT(stubs, 0xf3, number < 8 ? 0x40 : 0x44, 0x0f, opcode);
		emit_operands(stubs, number, stubs->registers.vectors[number]);
	}
	for (unsigned numbers = native->mask_registers; numbers; numbers &= numbers - 1) {
		unsigned number = (unsigned)__builtin_ctz(numbers);
		EMIT(stubs, 0xc4, 0xe1, 0xf8, direction == LOAD ? 0x90 : 0x91); /* kmovq */
		emit_operands(stubs, number, &stubs->registers.masks[number]);
	}
}

/** Many times quicker than popf and pushf. Uses rax. */
static void move_flags(struct pm_stubs *stubs, enum direction direction)
{
	if (direction == LOAD) {
		EMIT(stubs, 0x0f, 0xb7); /* movzx eax, word */
		emit_operands(stubs, PM_X86_RAX, &stubs->registers.flags);
		EMIT(stubs, 0x04, 0x7f, 0x9e); /* add al, 127, which overflows for 1; sahf */
	} else {
		EMIT(stubs, 0x9f, 0x0f, 0x90, 0xc0, 0x66, 0x89); /* lahf; seto al; mov word, ax */
		emit_operands(stubs, PM_X86_RAX, &stubs->registers.flags);
	}
}

bool pm_stubs_add(struct pm_stubs *stubs, const struct pm_x86_native *native, struct pm_stub *out)
{
	struct pm_register_file *registers = &stubs->registers;
	bool is_wide = native->clears_upper_lanes && native->vector_registers;
	if ((stubs->vector_bytes < 64 &&
	     (native->mask_registers || native->vector_registers >> 16)) ||
	    (stubs->vector_bytes < 32 && is_wide))
		return false;
	*out = (struct pm_stub){ (uint32_t)stubs->code_size, native->length };
	move_general(stubs, STORE, native->general_registers & CALLEE_SAVED, registers->host);
	if (native->uses_flags)
		move_flags(stubs, LOAD);
	move_vectors(stubs, LOAD, native);
	move_general(stubs, LOAD, native->general_registers, registers->general);

	size_t instruction_at = stubs->code_size;
	emit(stubs, native->code, native->length);
	if (native->displacement_at)
		aim(stubs, instruction_at + native->displacement_at, registers->operand);

	move_general(stubs, STORE, native->general_registers, registers->general);
	move_vectors(stubs, STORE, native);
	if (native->uses_flags)
		move_flags(stubs, STORE);
	move_general(stubs, LOAD, native->general_registers & CALLEE_SAVED, registers->host);
	if (is_wide)
		EMIT(stubs, 0xc5, 0xf8, 0x77); /* vzeroupper, or SSE code would slow down */
	EMIT(stubs, 0xc3);		       /* ret */
	return true;
}
#endif
