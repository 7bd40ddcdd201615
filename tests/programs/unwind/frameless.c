/* Built with frame pointers, but for functions that go without in every way. */
#include <time.h>

#define FRAME __attribute__((noinline))
#define TURNS 500000
#define SPIN                            \
	for (int i = 0; i < TURNS; i++) \
	sink++

static volatile long sink;

void middle(void);
void overwrites(long turns);

__asm__(".text; .globl middle; .type middle,@function; middle: .cfi_startproc;"
	"sub $8,%rsp; .cfi_def_cfa_offset 16; call framed; add $8,%rsp; .cfi_def_cfa_offset 8;"
	"ret; .cfi_endproc; .size middle,.-middle");
/* Its frame pointer leads to a record whose return address is the start of a function. */
__asm__(".text; .globl overwrites; .type overwrites,@function; overwrites: .cfi_startproc;"
	"lea middle(%rip),%rax; push %rax; push %rbp; .cfi_def_cfa_offset 24; .cfi_offset %rbp,-24;"
	"mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; pop %rax; .cfi_def_cfa_offset 8; ret;"
	".cfi_endproc; .size overwrites,.-overwrites");

FRAME void called_once(void)
{
	SPIN;
}

FRAME void called_twice(void)
{
	SPIN;
	sink = 2;
}

FRAME void nothing(void)
{
	sink = 3;
}

FRAME void framed(void)
{
	nothing();
	SPIN;
}

FRAME void one_call(void)
{
	nothing();
	called_once();
}

FRAME void two_calls(void)
{
	called_twice();
	called_twice();
}

FRAME void above(void)
{
	middle();
}

int main(void)
{
	while (clock() < CLOCKS_PER_SEC / 4) {
		one_call();
		two_calls();
		above();
		overwrites(2 * TURNS);
	}
	return 0;
}
