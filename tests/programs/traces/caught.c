/* A longjmp() from the bottom of a recursion into its middle. */
#include <setjmp.h>

#define KEPT __attribute__((noinline))

static jmp_buf out;
static volatile unsigned sink;

KEPT static void inside(void)
{
	sink++;
}

KEPT static void afterwards(void)
{
	sink += 2;
}

KEPT static void descend(volatile unsigned depth)
{
	if (!depth)
		longjmp(out, 1);
	if (depth != 3 || !setjmp(out))
		descend(depth - 1);
	inside();
	sink++;
}

int main(void)
{
	descend(4);
	afterwards();
	return 0;
}
