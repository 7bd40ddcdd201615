/* Spins under three callers, with a marker on its stack. */
#include <string.h>

__attribute__((noinline)) long leaf(volatile char *secret)
{
	volatile long sum = 0;
	for (long i = 0; i < 60000000; i++)
		sum += secret[i & 63];
	return sum;
}

__attribute__((noinline)) long holder(void)
{
	char secret[256];
	for (unsigned at = 0; at < sizeof(secret); at += 8)
		memcpy(secret + at, "HUNTER2!", 8);
	return leaf(secret) + 1;
}

__attribute__((noinline)) long outer(void)
{
	return holder() + 2;
}

int main(int argc, char **argv)
{
	/* Newer perf stores no command line, and a dump may end before the arguments. */
	char argument[32] = "";
	strncat(argument, argv[argc - 1], argc > 1 ? sizeof(argument) - 1 : 0);
	__asm__ volatile("" : : "r"(argument) : "memory");
	return outer() == 0;
}
