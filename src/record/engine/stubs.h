/*
 * Runs single instructions natively. A stub loads the registers that its instruction uses from a
 * copy in memory, runs it, and stores them back. The x87 unit and MXCSR, which compiled C leaves
 * alone, hold the thread's own state throughout a burst.
 */
#ifndef PM_RECORD_ENGINE_STUBS_H
#define PM_RECORD_ENGINE_STUBS_H

#include "record/engine/burst.h"

#include <ucontext.h>

#define PM_VECTOR_REGISTERS 32
#define PM_VECTOR_BYTES 64
#define PM_MASK_REGISTERS 8
#define PM_STUB_CODE_BYTES (4 * PM_MIB)
#define PM_MAX_STUB_BYTES 1024

/* The arithmetic flags, as `lahf; seto al` leaves them in ax. */
enum pm_packed_flag {
	PM_FLAG_OVERFLOW = 1 << 0,
	PM_FLAG_CARRY = 1 << 8,
	PM_FLAG_PARITY = 1 << 10,
	PM_FLAG_ZERO = 1 << 14,
	PM_FLAG_SIGN = 1 << 15,
};

struct pm_register_file {
	_Alignas(64) uint8_t operand[PM_X86_MAX_ACCESS_BYTES]; /* all the memory that a stub sees */
	uint64_t general[PM_X86_REGISTER_COUNT + 1];	       /* PM_X86_NO_REGISTER reads as 0 */
	uint64_t host[PM_X86_REGISTER_COUNT];		       /* ours, while a stub runs */
	uint64_t masks[PM_MASK_REGISTERS];
	uint16_t flags;
	_Alignas(64) uint8_t vectors[PM_VECTOR_REGISTERS][PM_VECTOR_BYTES];
};

/** One block, so that code reaches the registers by 32-bit offsets. All zeros before its init. */
struct pm_stubs {
	struct pm_register_file registers;
	unsigned vector_bytes; /* 16, 32 or 64, on this processor */
	uint32_t xsave_offsets[8];
	size_t code_size;
	uint8_t running_length; /* of the instruction in the stub that runs */
	volatile bool has_faulted;
	_Alignas(PM_PAGE_BYTES) uint8_t code[PM_STUB_CODE_BYTES];
};

struct pm_stub {
	uint32_t offset;
	uint8_t length; /* of its instruction */
};

bool pm_stubs_init(struct pm_stubs *stubs);
/** For a signal handler: steps over an instruction that faulted in a stub. False if it is in none.
 */
bool pm_stubs_skip_fault(struct pm_stubs *stubs, ucontext_t *context);
void pm_stubs_load_state(struct pm_stubs *stubs, const struct pm_thread_state *state);
/** There must be room for PM_MAX_STUB_BYTES. False if this processor lacks its registers. */
bool pm_stubs_add(struct pm_stubs *stubs, const struct pm_x86_native *native, struct pm_stub *out);

/** False when the instruction faulted. The sanitizers would look for a C function's signature. */
__attribute__((no_sanitize("undefined"))) static inline bool pm_stubs_run(struct pm_stubs *stubs,
									  struct pm_stub stub)
{
	stubs->running_length = stub.length;
	((void (*)(void))(uintptr_t)(stubs->code + stub.offset))();
	return !stubs->has_faulted;
}

#endif
