#include "arch/x86_common.h"

#include "test.h"

#ifdef __x86_64__
#include "arch/stack_effect.h"
#include "arch/x86_operation.h"
#include "base/hash.h"
#include "record/engine/shadow.h"
#include "record/engine/stubs.h"

#include <sys/mman.h>

#define VADDR UINT64_C(0x555500001000)
#define TRIALS 300000
#define ARITHMETIC_FLAGS 0xd501

static uint64_t draw(uint64_t *seed)
{
	return pm_hash_u64(pm_hash_u64(++*seed));
}

/** Flags change at the ends of a range, which evenly drawn numbers would miss. */
static uint64_t draw_value(uint64_t *seed)
{
	uint64_t choice = draw(seed);
	uint64_t edge = (UINT64_C(1) << (choice >> 8) % 64) - (choice >> 16) % 3;
	return choice & 1 ? draw(seed) : choice & 2 ? edge : -edge;
}

static void draw_code(uint64_t *seed, uint8_t *bytes)
{
	static const uint8_t prefixes[] = { 0x66, 0x66, 0x66, 0x64, 0x2e, 0x3e, 0x65, 0x67, 0xf0 };
	size_t size = 0;
	while (size < 5 && draw(seed) % 4 == 0)
		bytes[size++] = prefixes[draw(seed) % sizeof(prefixes)];
	if (draw(seed) % 2)
		bytes[size++] = (uint8_t)(0x40 + draw(seed) % 16);
	if (draw(seed) % 3 == 0)
		bytes[size++] = 0x0f;
	while (size < PM_X86_COMMON_BYTES)
		bytes[size++] = (uint8_t)draw(seed);
}

static void assert_same_address(const struct pm_x86_address *ours,
				const struct pm_x86_address *theirs)
{
	assert_int_equal(ours->displacement, theirs->displacement);
	assert_int_equal(ours->base, theirs->base);
	assert_int_equal(ours->index, theirs->index);
	assert_int_equal(ours->segment, theirs->segment);
	assert_int_equal(ours->is_32_bit, theirs->is_32_bit);
	if (ours->index != PM_X86_NO_REGISTER)
		assert_int_equal(ours->scale, theirs->scale);
}

static void assert_same_operands(const struct pm_x86_instruction *ours,
				 const struct pm_x86_instruction *theirs)
{
	assert_int_equal(ours->kind, theirs->kind);
	if (ours->kind == PM_X86_NO_OPERATION)
		return;
	assert_int_equal(ours->size, theirs->size);
	if (ours->source != PM_X86_NO_REGISTER && ours->kind != PM_X86_LOAD_ADDRESS)
		assert_int_equal(ours->source, theirs->source);
	if (ours->destination != PM_X86_NO_REGISTER)
		assert_int_equal(ours->destination, theirs->destination);
	if (ours->kind == PM_X86_JUMP_IF)
		assert_int_equal(ours->condition, theirs->condition);
	assert_int_equal(pm_low_bytes(ours->immediate, ours->size),
			 pm_low_bytes(theirs->immediate, ours->size));
}

static void operate(const struct pm_x86_instruction *instruction, struct pm_register_file *file)
{
	uint64_t places[PM_X86_IMMEDIATE + 1] = { [PM_X86_IMMEDIATE] = instruction->immediate };
	memcpy(places, file->general, sizeof(file->general));
	memcpy(&places[PM_X86_MEMORY], file->operand, instruction->size);
	uint64_t *destination = &places[instruction->destination];
	uint64_t value =
		pm_x86_operate(instruction->operation, instruction->operation_size, *destination,
			       pm_low_bytes(places[instruction->source], instruction->size),
			       instruction->immediate, &file->flags);
	if (!instruction->keeps_destination)
		*destination = value;
	memcpy(file->general, places, sizeof(file->general));
	memcpy(file->operand, &places[PM_X86_MEMORY], instruction->size);
}

/** Flags that the manuals leave undefined may differ between two forms of an instruction. */
static unsigned defined_flags(unsigned operation)
{
	if (operation >= PM_X86_ROL && operation <= PM_X86_SAR)
		return PM_FLAG_PARITY | PM_FLAG_ZERO | PM_FLAG_SIGN | PM_FLAG_CARRY;
	if (operation >= PM_X86_BT && operation <= PM_X86_IMUL_IMMEDIATE)
		return PM_FLAG_CARRY | (operation == PM_X86_BT ? PM_FLAG_ZERO : PM_FLAG_OVERFLOW);
	return ARITHMETIC_FLAGS;
}

static void assert_same_effect(const struct pm_x86_instruction *ours,
			       const struct pm_x86_native *native, struct pm_stubs *stubs,
			       uint64_t *seed)
{
	struct pm_register_file *real = &stubs->registers;
	for (size_t i = 0; i < PM_X86_REGISTER_COUNT; i++)
		real->general[i] = draw_value(seed);
	memcpy(real->operand, &(uint64_t){ draw_value(seed) }, sizeof(uint64_t));
	real->flags = draw(seed) & ARITHMETIC_FLAGS;
	struct pm_register_file computed = *real;
	struct pm_stub stub;
	stubs->code_size %= PM_STUB_CODE_BYTES / 2;
	assert_true(pm_stubs_add(stubs, native, &stub) && pm_stubs_run(stubs, stub));
	operate(ours, &computed);
	assert_memory_equal(computed.general, real->general, sizeof(real->general));
	assert_memory_equal(computed.operand, real->operand, sizeof(uint64_t));
	assert_int_equal((computed.flags ^ real->flags) & defined_flags(ours->operation), 0);
}

static void common_instructions_mean_what_zydis_and_the_processor_say(void **state PM_UNUSED)
{
	struct pm_stubs *stubs = mmap(NULL, sizeof(*stubs), PROT_READ | PROT_WRITE | PROT_EXEC,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_true(stubs != MAP_FAILED && pm_stubs_init(stubs));
	size_t operations[PM_X86_MOVSX_LONG + 1] = { 0 };
	uint64_t seed = 0;
	for (size_t i = 0; i < TRIALS; i++) {
		uint8_t bytes[PM_X86_COMMON_BYTES];
		draw_code(&seed, bytes);
		struct pm_x86_instruction ours;
		struct pm_x86_instruction theirs;
		struct pm_x86_native native = { 0 };
		if (!pm_x86_decode_common(bytes, VADDR, &ours))
			continue;
		pm_x86_decode(bytes, PM_X86_MAX_LENGTH, VADDR, &theirs, &native);
		assert_int_equal(ours.length, theirs.length);
		/* Our stubs have no room for the longest ones. */
		if (theirs.kind == PM_X86_REFUSED && native.length > PM_X86_MAX_LENGTH)
			continue;
		bool names_memory =
			ours.source == PM_X86_MEMORY || ours.destination == PM_X86_MEMORY;
		if (names_memory && ours.kind != PM_X86_NO_OPERATION)
			assert_same_address(&ours.address, &theirs.address);
		if (ours.kind != PM_X86_OPERATE) {
			assert_same_operands(&ours, &theirs);
			continue;
		}
		assert_int_equal(theirs.kind, PM_X86_NATIVE);
		assert_int_equal(theirs.size, names_memory ? ours.size : 0);
		assert_same_effect(&ours, &native, stubs, &seed);
		operations[ours.operation]++;
	}
	for (size_t i = 0; i < PM_COUNTOF(operations); i++)
		assert_true(operations[i] > 10);
	munmap(stubs, sizeof(*stubs));
}

static void a_sweep_finds_the_transfers_that_zydis_finds(void **state PM_UNUSED)
{
	uint64_t seed = 0;
	for (size_t i = 0; i < TRIALS; i++) {
		uint8_t bytes[PM_X86_COMMON_BYTES];
		draw_code(&seed, bytes);
		struct pm_stack_effect ours =
			pm_transfer_of(PM_ARCH_X86_64, bytes, sizeof(bytes), VADDR);
		struct pm_stack_effect theirs =
			pm_x86_stack_effect(true, false, bytes, sizeof(bytes), VADDR);
		assert_int_equal(ours.size, theirs.size);
		assert_int_equal(ours.transfer, theirs.transfer);
		assert_int_equal(ours.is_direct, theirs.is_direct);
		assert_int_equal(ours.target, theirs.target);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(common_instructions_mean_what_zydis_and_the_processor_say),
		cmocka_unit_test(a_sweep_finds_the_transfers_that_zydis_finds),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void)
{
	return 0;
}
#endif
