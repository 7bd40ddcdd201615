/* A little of every kind of control flow. With an argument, two more threads do the same. */
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef ROUNDS
#define ROUNDS 1500
#endif
#define KEPT __attribute__((noinline))

static _Thread_local volatile unsigned sink;

KEPT static unsigned leaf(unsigned value)
{
	for (unsigned i = 0; i < value % 5; i++)
		sink += i;
	return value * 2654435761U + 1;
}

KEPT static unsigned descend(unsigned depth, unsigned value)
{
	value = depth ? descend(depth - 1, value) : leaf(value);
	sink++;
	return value;
}

KEPT static unsigned twice(unsigned value)
{
	return leaf(leaf(value)) + 1;
}

KEPT static void escape(jmp_buf out, unsigned depth)
{
	if (!depth)
		longjmp(out, 1);
	escape(out, depth - 1);
	sink++;
}

KEPT static unsigned after_escape(unsigned value)
{
	return leaf(value) + 2;
}

KEPT static unsigned choose(unsigned value)
{
	static unsigned (*const volatile table[])(unsigned) = { leaf, twice };
	switch (value >> 29) {
	case 0:
		return table[value >> 8 & 1](value) + 3;
	case 1:
		return descend(value % 4, value) + 5;
	case 2:
		return value * 31 + 7;
	case 3:
		return twice(value) ^ 9;
	case 4:
		return value * 77 + 11;
	default:
		return leaf(value) - 1;
	}
}

KEPT static void *work(void *seed)
{
	volatile unsigned value = descend(80, *(unsigned *)seed); /* deeper than a return stack */
	jmp_buf out;
	if (!setjmp(out))
		escape(out, 3);
	value = after_escape(value);
	for (int i = 0; i < ROUNDS; i++) {
		value = choose(value);
		if (i % 200 == 0)
			sink += (unsigned)getppid();
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static unsigned seeds[] = { 1, 2, 3 };
	pthread_t threads[2];
	int count = argc > 1 && argv[1] ? 2 : 0;
	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, work, &seeds[i]);
	work(&seeds[2]);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
