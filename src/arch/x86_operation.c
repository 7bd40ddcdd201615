#include "arch/x86_operation.h"

#ifdef __x86_64__
/* The table has an entry of 16 bytes for each operation on 1, 2, 4 and 8 bytes, in that order. */
#define ENTRY_BYTES 16
#define ENTRY(code) ".balign 16\n" code "\njmp 2f\n"
#define SIZES(one, two, four, eight) ENTRY(one) ENTRY(two) ENTRY(four) ENTRY(eight)
#define WIDE_SIZES(four, eight) SIZES("ud2", "ud2", four, eight)

#define BINARY(name) \
	SIZES(name " %%cl, %%dil", name " %%cx, %%di", name " %%ecx, %%edi", name " %%rcx, %%rdi")
#define UNARY(name) SIZES(name " %%dil", name " %%di", name " %%edi", name " %%rdi")
#define SHIFT(name) UNARY(name " %%cl,")
#define WIDE_BINARY(name) WIDE_SIZES(name " %%ecx, %%edi", name " %%rcx, %%rdi")
#define SET(condition) SIZES("set" condition " %%dil", "ud2", "ud2", "ud2")
#define MOVE_IF(condition) WIDE_BINARY("cmov" condition)

/* clang-format off */
#define EACH_CONDITION(X) \
	X("o") X("no") X("b") X("ae") X("e") X("ne") X("be") X("a") \
	X("s") X("ns") X("p") X("np") X("l") X("ge") X("le") X("g")

#define TABLE \
	BINARY("add") BINARY("or") BINARY("adc") BINARY("sbb") \
	BINARY("and") BINARY("sub") BINARY("xor") BINARY("cmp") \
	SHIFT("rol") SHIFT("ror") SHIFT("shl") SHIFT("shr") SHIFT("sar") \
	UNARY("not") UNARY("neg") UNARY("inc") UNARY("dec") \
	BINARY("test") BINARY("mov") \
	EACH_CONDITION(SET) EACH_CONDITION(MOVE_IF) \
	WIDE_BINARY("bt") WIDE_BINARY("imul") \
	WIDE_SIZES("mov %%edx, %%edi; imul %%ecx, %%edi", "mov %%rdx, %%rdi; imul %%rcx, %%rdi") \
	WIDE_SIZES("movsbl %%cl, %%edi", "movsbq %%cl, %%rdi") \
	WIDE_SIZES("movswl %%cx, %%edi", "movswq %%cx, %%rdi") \
	WIDE_SIZES("mov %%ecx, %%edi", "movslq %%ecx, %%rdi")
/* clang-format on */

uint64_t pm_x86_operate(unsigned operation, unsigned size, uint64_t destination, uint64_t source,
			uint64_t immediate, uint16_t *flags)
{
	uint64_t entry = (4 * (uint64_t)operation + (unsigned)__builtin_ctz(size)) * ENTRY_BYTES;
	uint32_t packed = *flags;
	/* Adding 127 to al overflows if that is 1. */
	__asm__("lea 1f(%%rip), %%r8; add %%r8, %%rsi; add $127, %%al; sahf; notrack jmp *%%rsi\n"
		".balign 64\n1:\n" TABLE "2: lahf; seto %%al"
		: "+D"(destination), "+a"(packed), "+S"(entry)
		: "c"(source), "d"(immediate)
		: "r8", "cc");
	*flags = (uint16_t)packed;
	return destination;
}
#endif
