#include "arch/x86_instruction.h"

#include "test.h"

#ifdef __x86_64__
#include "record/engine/stubs.h"
#include "record/look_ahead/confine.h"

#include <Zydis/Zydis.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CODE(text) { text, sizeof(text) - 1 }

struct code {
	const char *bytes;
	size_t size;
};

static void what_does_more_than_compute_is_never_native(void **state PM_UNUSED)
{
	static const enum pm_x86_kind first_kinds[] = { PM_X86_SYSTEM_CALL, PM_X86_SYSTEM_CALL,
							PM_X86_READ_CLOCK };
	static const struct code codes[] = {
		CODE("\x0f\x05"),		      /* syscall */
		CODE("\x0f\x34"),		      /* sysenter */
		CODE("\x0f\x31"),		      /* rdtsc */
		CODE("\xcd\x80"),		      /* int 0x80 */
		CODE("\xcc"),			      /* int3 */
		CODE("\x48\xcf"),		      /* iretq */
		CODE("\xcb"),			      /* far return */
		CODE("\xff\x28"),		      /* far jump */
		CODE("\x9d"),			      /* popf */
		CODE("\x8e\xe0"),		      /* mov fs, eax */
		CODE("\x0f\xa1"),		      /* pop fs */
		CODE("\x0f\x22\xc0"),		      /* mov cr0, rax */
		CODE("\xf3\x48\x0f\xae\xd0"),	      /* wrfsbase */
		CODE("\x0f\x01\xef"),		      /* wrpkru */
		CODE("\x0f\xae\x28"),		      /* xrstor */
		CODE("\x0f\xae\x08"),		      /* fxrstor */
		CODE("\x0f\xae\x38"),		      /* clflush */
		CODE("\xc7\xf8\x00\x00\x00\x00"),     /* xbegin */
		CODE("\x0f\xc7\xf0"),		      /* rdrand */
		CODE("\x0f\x01\xc1"),		      /* vmcall */
		CODE("\xec"),			      /* in */
		CODE("\xd7"),			      /* xlat */
		CODE("\x66\x0f\xf7\xc1"),	      /* maskmovdqu, which writes at rdi */
		CODE("\x62\xf2\x7d\x49\xa0\x04\x88"), /* vpscatterdd */
	};
	for (size_t i = 0; i < PM_COUNTOF(codes); i++) {
		struct pm_x86_instruction instruction;
		struct pm_x86_native native;
		pm_x86_decode((const uint8_t *)codes[i].bytes, codes[i].size, 0x1000, &instruction,
			      &native);
		assert_int_equal(instruction.length, codes[i].size);
		assert_int_equal(instruction.kind,
				 i < PM_COUNTOF(first_kinds) ? first_kinds[i] : PM_X86_REFUSED);
	}
}

static ZydisDecodedInstruction disassemble(const uint8_t *bytes, size_t size,
					   ZydisDecodedOperand *operands)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction facts;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	assert_true(ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &facts, operands)));
	return facts;
}

/** Walks the stub's code: it has no branch but its end, and touches only the register file. */
static void assert_stub_is_contained(const struct pm_stubs *stubs, ZydisMnemonic wanted)
{
	bool has_wanted = false;
	for (size_t at = 0; at < stubs->code_size - 1;) {
		ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
		ZydisDecodedInstruction facts =
			disassemble(stubs->code + at, stubs->code_size - at, operands);
		at += facts.length;
		has_wanted |= facts.mnemonic == wanted;
		assert_int_equal(facts.meta.branch_type, ZYDIS_BRANCH_TYPE_NONE);
		for (const ZydisDecodedOperand *operand = operands;
		     operand < operands + facts.operand_count; operand++) {
			if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
				continue;
			assert_int_equal(operand->mem.base, ZYDIS_REGISTER_RIP);
			assert_int_equal(operand->mem.index, ZYDIS_REGISTER_NONE);
			assert_true(operand->mem.segment != ZYDIS_REGISTER_FS &&
				    operand->mem.segment != ZYDIS_REGISTER_GS);
			uintptr_t target =
				(uintptr_t)(stubs->code + at) + (uintptr_t)operand->mem.disp.value;
			assert_between(target - (uintptr_t)&stubs->registers, 0,
				       sizeof(stubs->registers) - operand->size / 8);
		}
	}
	assert_true(has_wanted);
}

static struct pm_stubs *map_stubs(void)
{
	struct pm_stubs *stubs = mmap(NULL, sizeof(*stubs), PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(stubs, MAP_FAILED);
	stubs->vector_bytes = 64;
	return stubs;
}

static void stubs_of_random_bytes_stay_inside_the_register_file(void **state PM_UNUSED)
{
	static const struct code starts[] = { CODE(""),		CODE("\x0f"),
					      CODE("\x64\x67"), CODE("\x66\x0f\x38"),
					      CODE("\xc4"),	CODE("\xc5"),
					      CODE("\x62\xf1"), CODE("\x62\x42") };
	struct pm_stubs *stubs = map_stubs();
	unsigned seed = 1;
	size_t with_memory = 0;
	for (size_t round = 0; round < 200000; round++) {
		uint8_t bytes[PM_X86_MAX_LENGTH];
		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = (uint8_t)(rand_r(&seed) >> 8);
		const struct code *start = &starts[round % PM_COUNTOF(starts)];
		memcpy(bytes, start->bytes, start->size);
		struct pm_x86_instruction instruction;
		struct pm_x86_native native;
		pm_x86_decode(bytes, sizeof(bytes), 0x1000, &instruction, &native);
		if (instruction.kind != PM_X86_NATIVE && instruction.kind != PM_X86_NATIVE_BIT_TEST)
			continue;
		struct pm_stub stub;
		stubs->code_size = 0;
		assert_true(pm_stubs_add(stubs, &native, &stub));
		assert_between(stubs->code_size, 1, PM_MAX_STUB_BYTES);
		ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
		assert_stub_is_contained(stubs,
					 disassemble(bytes, sizeof(bytes), operands).mnemonic);
		with_memory += instruction.size != 0;
	}
	assert_between(with_memory, 10000, SIZE_MAX);
	munmap(stubs, sizeof(*stubs));
}

/** Read back by a disassembler, as the processor that runs the tests may have no AVX-512. */
static void avx512_stub_moves_the_registers_that_it_names(void **state PM_UNUSED)
{
	static const struct code compare =
		CODE("\x62\xf1\x35\x22\x74\x0f"); /* vpcmpeqb k1{k2}, ymm25, [rdi] */
	struct pm_x86_instruction instruction;
	struct pm_x86_native native;
	struct pm_stub stub;
	struct pm_stubs *stubs = map_stubs();
	pm_x86_decode((const uint8_t *)compare.bytes, compare.size, 0, &instruction, &native);
	assert_int_equal(instruction.size, 32);
	assert_true(pm_stubs_add(stubs, &native, &stub));
	const ZydisRegister names[] = { ZYDIS_REGISTER_ZMM25, ZYDIS_REGISTER_K1, ZYDIS_REGISTER_K2,
					ZYDIS_REGISTER_K1 };
	const void *const slots[] = { stubs->registers.vectors[25], &stubs->registers.masks[1],
				      &stubs->registers.masks[2], stubs->registers.operand };
	const unsigned bits[] = { 512, 64, 64, 256 };
	size_t at = 0;
	for (size_t i = 0; i < 7; i++) {
		ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
		ZydisDecodedInstruction facts =
			disassemble(stubs->code + at, stubs->code_size - at, operands);
		at += facts.length;
		bool is_store = i > 3;
		const ZydisDecodedOperand *last = &operands[facts.operand_count_visible - 1];
		const ZydisDecodedOperand *memory = is_store ? operands : last;
		assert_int_equal((is_store ? last : operands)->reg.value, names[i % 4]);
		assert_int_equal((uintptr_t)(stubs->code + at) + (uintptr_t)memory->mem.disp.value,
				 (uintptr_t)slots[i % 4]);
		assert_int_equal(memory->size, bits[i % 4]);
	}
	munmap(stubs, sizeof(*stubs));
}

static void confined_process_dies_of_a_system_call(void **state PM_UNUSED)
{
	const long calls[] = { SYS_exit_group, SYS_getpid, SYS_write, SYS_openat, SYS_mmap };
	for (size_t i = 0; i < PM_COUNTOF(calls); i++) {
		pid_t parent = getpid();
		pid_t child = fork();
		if (child == 0) {
			if (pm_confine(parent))
				syscall(calls[i], 0, 0, 0, 0, 0, 0);
			syscall(SYS_exit_group, 1);
		}
		int status;
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_int_equal(status, calls[i] == SYS_exit_group ? 0 : SIGSYS);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_does_more_than_compute_is_never_native),
		cmocka_unit_test(stubs_of_random_bytes_stay_inside_the_register_file),
		cmocka_unit_test(avx512_stub_moves_the_registers_that_it_names),
		cmocka_unit_test(confined_process_dies_of_a_system_call),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void)
{
	return 0;
}
#endif
