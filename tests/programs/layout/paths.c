/* Calls of every shape, each a known number of times. It prints a checksum. */
#include <stdio.h>
#include <stdlib.h>

#ifndef ROUNDS
#define ROUNDS 40
#endif
#define OUT_OF_LINE __attribute__((noinline))

int other_unit(int value);

volatile int sink;
volatile int rounds = ROUNDS;
volatile int never;

/* Its two callers always take opposite branches. */
OUT_OF_LINE int shared(int is_left)
{
	if (is_left) {
		sink = sink * 3 + 1;
		sink ^= 5;
	} else {
		sink = sink / 7;
	}
	return sink & 0xff;
}

OUT_OF_LINE int left(void)
{
	return shared(1) + 1;
}

OUT_OF_LINE int right(void)
{
	return shared(0) + 2;
}

OUT_OF_LINE int last_hop(int value)
{
	sink += value;
	return sink & 3;
}

OUT_OF_LINE int middle_hop(int value)
{
	sink++;
	return last_hop(value + 1);
}

OUT_OF_LINE int first_hop(int value)
{
	sink--;
	return middle_hop(value + 1);
}

int pong(int depth);

OUT_OF_LINE int ping(int depth)
{
	int below = depth ? pong(depth - 1) : 0;
	sink += below;
	return below + 1;
}

OUT_OF_LINE int pong(int depth)
{
	int below = ping(depth);
	sink -= below;
	return below + 1;
}

/* The block after the call is reached both by a return and by a jump. */
OUT_OF_LINE int rejoin(int value)
{
	if (value % 3)
		last_hop(value);
	if (sink & 1)
		sink += 2;
	if (value % 40 > 36)
		rejoin(value % 40 - 30);
	return sink & 7;
}

static inline int folded(int value)
{
	if (value & 1)
		return shared(1) * 2;
	return value;
}

/* other.c has a function of this name too. */
OUT_OF_LINE static int namesake(int value)
{
	if (never)
		value += printf("namesake in paths.c %d\n", value);
	return value + sink % 5;
}

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b + last_hop(0) * never;
}

OUT_OF_LINE int unused(int value)
{
	return printf("%d\n", value) + shared(value);
}

int main(void)
{
	int numbers[12];
	unsigned sum = 0;
	for (int i = 0; i < rounds; i++) {
		sum += left();
		sum += left();
		sum += right();
		sum += first_hop(i);
		sum += ping(i % 6);
		sum += rejoin(i) + folded(i) + namesake(i) + other_unit(i);
		if (never)
			sum += unused(sum);
	}
	for (int i = 0; i < 12; i++)
		numbers[i] = i * 7 % 12;
	qsort(numbers, 12, sizeof(*numbers), compare);
	printf("%u %d\n", sum, numbers[5]);
	return 0;
}
