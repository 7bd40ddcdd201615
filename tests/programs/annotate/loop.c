/* A hot loop with inlined code, a branch that goes one way in four, and an indirect call. */
#include "mix.h"

#include <stdlib.h>

#define KEEP __attribute__((noinline))

static volatile unsigned long sink;

KEEP static void often(void)
{
	sink += 3;
}

KEEP static void seldom(void)
{
	sink ^= 5;
}

static void (*volatile const handlers[])(void) = { often, often, often, seldom };

KEEP unsigned long work(unsigned long rounds)
{
	unsigned long state = 1;
	for (unsigned long i = 0; i < rounds; i++) {
		state = scramble(state);    /* call */
		if ((state >> 40) % 4 == 0) /* quarter */
			sink = state / (i | 1);
		handlers[state >> 62](); /* dispatch */
	}
	return state;
}

int main(int count, char **words)
{
	return count < 2 || work(strtoul(words[1], NULL, 10)) == 0;
}
