#include <stdio.h>

extern volatile int sink;
extern volatile int never;

__attribute__((noinline)) static int namesake(int value)
{
	if (value & 1)
		sink += 3;
	if (never)
		value -= printf("namesake in other.c %d\n", value);
	return value;
}

int other_unit(int value)
{
	return namesake(value) + 1;
}
