/* Leaves functions in other ways than by a return. Each after_ function has one true stack. */
#include <setjmp.h>
#include <stdlib.h>
#include <ucontext.h>

#define KEPT __attribute__((noipa))

static jmp_buf out;
static ucontext_t first, second;
static volatile unsigned sink;

KEPT static void own_after_jump(void)
{
	sink++;
}

KEPT static void own_jumper(void)
{
	longjmp(out, 1);
}

KEPT static void own_catcher(void)
{
	if (!setjmp(out))
		own_jumper();
	own_after_jump();
	sink++;
}

KEPT static void own_in_coroutine(void)
{
	sink += 2;
}

KEPT static void own_after_switch(void)
{
	sink += 3;
}

KEPT static void own_coroutine(void)
{
	for (;;) {
		own_in_coroutine();
		swapcontext(&second, &first);
	}
}

KEPT static void own_switcher(void)
{
	static char stack[1 << 16];
	getcontext(&second);
	second.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&second, own_coroutine, 0);
	for (int i = 0; i < 3; i++) {
		swapcontext(&first, &second);
		own_after_switch();
	}
	sink++;
}

int main(void)
{
	own_catcher();
	own_switcher();
	return 0;
}
