#include "arch/registers.h"

#define NONE PM_NO_REGISTER

/* perf's order on x86: ax bx cx dx si di bp sp ip flags cs ss ds es fs gs r8-r15. */
static const uint8_t x86_64_from_perf[] = {
	0,    3,    2,	  1,	4, 5, 6,  7,  16, NONE, NONE, NONE,
	NONE, NONE, NONE, NONE, 8, 9, 10, 11, 12, 13,	14,   15,
};
static const uint8_t i386_from_perf[] = { 0, 3, 1, 2, 6, 7, 5, 4, 8 };

/* x0-x30, sp and pc, in both perf's mask and a signal context; then perf's vector granule. */
#define AARCH64_CONTEXT_WORDS 33
static const uint8_t aarch64_in_order[] = {
	0,  1,	  2,	3,    4,    5,	  6,	7,    8,    9,	  10,	11,   12,   13,	  14, 15,
	16, 17,	  18,	19,   20,   21,	  22,	23,   24,   25,	  26,	27,   28,   29,	  30, 31,
	32, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE, 46,
};

/* struct sigcontext: r8-r15 di si bp bx dx ax cx sp ip. */
static const uint8_t x86_64_context[] = {
	8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16
};
/* gs fs es ds di si bp sp bx dx cx ax trapno err ip. */
static const uint8_t i386_context[] = { NONE, NONE, NONE, NONE, 7,    6,    5, 4,
					3,    2,    1,	  0,	NONE, NONE, 8 };

static const struct pm_signal_trampoline x86_64_trampolines[] = {
	/* mov $15, %rax; syscall. The context lies 40 bytes into a ucontext. */
	{ "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9, 7, 40, x86_64_context, PM_COUNTOF(x86_64_context) },
};

static const struct pm_signal_trampoline i386_trampolines[] = {
	/* mov $173, %eax; int $0x80. Three arguments, a siginfo, then 20 bytes of a ucontext. */
	{ "\xb8\xad\0\0\0\xcd\x80", 7, 5, 12 + 128 + 20, i386_context, PM_COUNTOF(i386_context) },
	/* pop %eax; mov $119, %eax; int $0x80. Before the pop, and after it. */
	{ "\x58\xb8\x77\0\0\0\xcd\x80", 8, 0, 4, i386_context, PM_COUNTOF(i386_context) },
	{ "\xb8\x77\0\0\0\xcd\x80", 7, 5, 0, i386_context, PM_COUNTOF(i386_context) },
};

static const struct pm_signal_trampoline aarch64_trampolines[] = {
	/* mov x8, #139; svc #0. A siginfo, 176 bytes of a ucontext, and the fault address. */
	{ "\x68\x11\x80\xd2\x01\0\0\xd4", 8, 4, 128 + 176 + 8, aarch64_in_order,
	  AARCH64_CONTEXT_WORDS },
};

static const struct pm_register_layout layouts[] = {
	{
		.architecture = PM_ARCH_X86_64,
		.perf_program_counter = 8,
		.word_size = 8,
		.program_counter = 16,
		.stack_pointer = 7,
		.frame_pointer = 6,
		.return_address = 16,
		.callee_saved = 0xf048, /* rbx, rbp, r12 to r15 */
		.from_perf = x86_64_from_perf,
		.from_perf_count = PM_COUNTOF(x86_64_from_perf),
		.trampolines = x86_64_trampolines,
		.trampoline_count = PM_COUNTOF(x86_64_trampolines),
	},
	{
		.architecture = PM_ARCH_I386,
		.perf_program_counter = 8,
		.word_size = 4,
		.program_counter = 8,
		.stack_pointer = 4,
		.frame_pointer = 5,
		.return_address = 8,
		.callee_saved = 0xe8, /* ebx, ebp, esi, edi */
		.from_perf = i386_from_perf,
		.from_perf_count = PM_COUNTOF(i386_from_perf),
		.trampolines = i386_trampolines,
		.trampoline_count = PM_COUNTOF(i386_trampolines),
	},
	{
		.architecture = PM_ARCH_AARCH64,
		.perf_program_counter = 32,
		.word_size = 8,
		.program_counter = 32,
		.stack_pointer = 31,
		.frame_pointer = 29,
		.return_address = 30,
		.callee_saved = 0x3ff80000, /* x19 to x29 */
		.from_perf = aarch64_in_order,
		.from_perf_count = PM_COUNTOF(aarch64_in_order),
		.trampolines = aarch64_trampolines,
		.trampoline_count = PM_COUNTOF(aarch64_trampolines),
	},
	{ .architecture = PM_ARCH_ARM, .perf_program_counter = 15 },
	{ .architecture = PM_ARCH_RISCV, .perf_program_counter = 0 },
	{ .architecture = PM_ARCH_POWERPC, .perf_program_counter = 32 },
	{ .architecture = PM_ARCH_S390, .perf_program_counter = 33 },
};

const struct pm_register_layout *pm_register_layout(enum pm_architecture machine, bool is_32_bit)
{
	/* A 64-bit kernel keeps a 32-bit process's program counter in the slot of its own. */
	static const struct pm_register_layout arm_on_aarch64 = { .architecture = PM_ARCH_ARM,
								  .perf_program_counter = 32 };
	if (machine == PM_ARCH_AARCH64 && is_32_bit)
		return &arm_on_aarch64;
	if (machine == PM_ARCH_X86_64 || machine == PM_ARCH_I386)
		machine = is_32_bit ? PM_ARCH_I386 : PM_ARCH_X86_64;
	else if (machine == PM_ARCH_ARM && !is_32_bit)
		machine = PM_ARCH_AARCH64;
	for (size_t i = 0; i < PM_COUNTOF(layouts); i++) {
		if (layouts[i].architecture == machine)
			return &layouts[i];
	}
	return NULL;
}
