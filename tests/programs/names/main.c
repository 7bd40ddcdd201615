/* Spins in outer() for as many rounds as its argument says, or with 0 until it is killed. */
#include "mix.h"

#include <stdio.h>
#include <stdlib.h>

#ifndef OUTER
#define OUTER outer
#endif

volatile unsigned long sink;

__attribute__((noinline)) unsigned long OUTER(unsigned long rounds)
{
	unsigned long total = 0;
	for (unsigned long i = 0; !rounds || i < rounds; i++)
		total += middle(total + i);
	return total;
}

/* To a demangler that also takes types, this name means "float". */
__attribute__((noinline)) unsigned long f(unsigned long value)
{
	if (value == 12345)
		abort();
	return across(value) + 1;
}

int main(int argc, char **argv)
{
	puts("started");
	fflush(stdout);
	sink = f(OUTER(argc > 1 ? strtoul(argv[1], NULL, 10) : 1));
	return 0;
}
