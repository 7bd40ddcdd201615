#include "collect/sdt/notes.h"
#include "test.h"

static void expect(enum pm_architecture architecture, const char *arguments, const char *spelled,
		   unsigned left_out)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	const struct pm_sdt_site site = { .arguments = arguments, .architecture = architecture };
	assert_int_equal(pm_sdt_put_arguments(&site, &text), left_out);
	assert_string_equal(pm_buffer_string(&text), spelled);
}

static void x86_registers_memory_and_constants_are_spelled(void **state PM_UNUSED)
{
	expect(PM_ARCH_X86_64, "-4@%edi 8@%r12 1@%sil 2@%r9w -2@%ax",
	       " arg1=%di:s32 arg2=%r12:u64 arg3=%si:u8 arg4=%r9:u16 arg5=%ax:s16", 0);
	expect(PM_ARCH_X86_64, "-4@-20(%rbp) 8@(%rax) -4@$-7 8f@0x10(%rsp)",
	       " arg1=-20(%bp):s32 arg2=+0(%ax):u64 arg3=\\-7:s32 arg4=+16(%sp):x64", 0);
}

static void aarch64_operands_may_hold_blanks(void **state PM_UNUSED)
{
	expect(PM_ARCH_AARCH64, "-4@x0 8@[sp, 16] 4@5 8@[x29] 4@[x1, #-8]",
	       " arg1=%x0:s32 arg2=+16(%sp):u64 arg3=\\5:u32 arg4=+0(%x29):u64 arg5=-8(%x1):u32",
	       0);
}

static void what_uprobes_cannot_say_is_left_out_and_keeps_its_number(void **state PM_UNUSED)
{
	expect(PM_ARCH_X86_64, "8@total(%rip) 4@(%rax,%rbx,4) 1@%ah 3@%eax 8f@%xmm0 4@%eax",
	       " arg6=%ax:u32", 5);
	expect(PM_ARCH_X86_64, "4@%eax\n-:other/probe", "", 1);
	expect(PM_ARCH_RISCV, "8@a0", "", 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(x86_registers_memory_and_constants_are_spelled),
		cmocka_unit_test(aarch64_operands_may_hold_blanks),
		cmocka_unit_test(what_uprobes_cannot_say_is_left_out_and_keeps_its_number),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
