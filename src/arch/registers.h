/* What unwinding needs to know of a processor's registers. Numbers are DWARF's unless said. */
#ifndef PM_ARCH_REGISTERS_H
#define PM_ARCH_REGISTERS_H

#include "base/architecture.h"

/* Up to AArch64's vector granule, 46, by which frames that hold SVE values are measured. */
#define PM_REGISTER_COUNT 47
#define PM_NO_REGISTER 0xff

/** The code that a signal handler returns to, and where the kernel left the registers for it. */
struct pm_signal_trampoline {
	const char *code;
	uint8_t code_size;
	uint8_t system_call_at;	  /* in the code */
	uint16_t context_at;	  /* bytes above the stack pointer */
	const uint8_t *registers; /* one for each word of the context */
	uint8_t register_count;
};

struct pm_register_layout {
	enum pm_architecture architecture;
	uint8_t perf_program_counter; /* its bit in perf's register mask */

	/* The rest is zero for an architecture whose stacks are not unwound. */
	uint8_t word_size;
	uint8_t program_counter;
	uint8_t stack_pointer;
	uint8_t frame_pointer;
	uint8_t return_address;	  /* the link register, or the program counter without one */
	uint64_t callee_saved;	  /* a bit for each register that a call preserves */
	const uint8_t *from_perf; /* by bit of perf's register mask */
	uint8_t from_perf_count;
	const struct pm_signal_trampoline *trampolines;
	uint8_t trampoline_count;
};

/** For a process of that width on a @machine, or NULL when nothing is known of it. */
const struct pm_register_layout *pm_register_layout(enum pm_architecture machine, bool is_32_bit);

static inline bool pm_layout_has_link_register(const struct pm_register_layout *layout)
{
	return layout->return_address != layout->program_counter;
}

#endif
