/* rounds COUNT: takes the same irregular path COUNT times, and never leaves its own code. */
#include <stdlib.h>

static volatile unsigned seed = 1;
static unsigned char table[64];
static double levels[4];

__attribute__((noinline)) static unsigned halve(unsigned value)
{
	return value % 7 < 3 ? value / (value % 5 + 1) : ~value;
}

__attribute__((noinline)) static unsigned weigh(unsigned value)
{
	for (int i = 0; i < 4; i++)
		levels[i] = levels[i] * 0.5 + (double)(value >> 8 * i & 0xff);
	return levels[value % 4] > 250 ? halve(value) + 1 : value;
}

__attribute__((noinline)) static unsigned store(unsigned value)
{
	table[value % 64] += (unsigned char)(value >> 9);
	return table[(value >> 20) % 64] & 1 ? weigh(value) + 2 : value;
}

static unsigned (*volatile steps[])(unsigned) = { halve, weigh, store };

int main(int argc, char **argv)
{
	for (long left = atol(argv[1]); left > 0; left--) {
		for (int i = 0; i < 64; i++)
			((volatile unsigned char *)table)[i] = 0;
		for (int i = 0; i < 4; i++)
			((volatile double *)levels)[i] = 0;
		for (unsigned i = 0, value = seed; i < 150; i++)
			value = steps[(value >> 12) % 3](value) * 1664525 + 1013904223;
	}
	return 0;
}
