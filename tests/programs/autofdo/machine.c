/*
 * A small interpreter and some loops, whose counts are known. Tests name lines by the tags in
 * their comments, and single-step the whole run, so it must stay short.
 */
#define NOINLINE __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))

int tally(int rounds);

volatile int sink;
volatile int rounds = 311;
volatile unsigned divisor = 7;

NOINLINE void record(int value)
{
	sink = value;
}

NOINLINE int twice(int value)
{
	return 2 * value;
}

NOINLINE int square(int value)
{
	return value * value;
}

int (*volatile operations[])(int) = { twice, twice, twice, square };

INLINE void inner(int i)
{
	if (i % 5 == 0)
		record(i); /* inner-fifth: 63 */
	sink = i;
}

INLINE void outer(int i)
{
	sink = -i;
	inner(i); /* outer-call */
}

NOINLINE void choose(int count)
{
	for (int i = 0; i < count; i++) {
		outer(i); /* choose-inlined */
		if (i % 4 == 1)
			record(-i);			      /* choose-quarter: 78 */
		sink = operations[i & 3](i);		      /* choose-indirect: 311 */
		i % 3 ? record(1) : (void)(sink = square(i)); /* choose-both: 207 and 104 */
	}
}

NOINLINE void divide_or_not(int count)
{
	for (int i = 0; i < count; i++) {
		if (i & 1)
			record((int)((unsigned)i / divisor / divisor)); /* slow: 100 */
		else
			sink = twice(i); /* fast: 100 */
	}
}

NOINLINE void unrolled(int count)
{
#pragma GCC unroll 4
	for (int i = 0; i < count; i++)
		sink = i; /* unrolled-body: 400 */
}

int cells[512];

NOINLINE void vectorized(int count)
{
	for (int i = 0; i < count; i++)
		cells[i] += i; /* vectorized-body: 483 */
}

__attribute__((cold)) NOINLINE void complain(int value)
{
	sink = ~value;
}

NOINLINE int checked(int value)
{
	if (value % 50 == 49) {
		complain(value); /* checked-cold: 4 */
		complain(-value);
		return sink;
	}
	return value + 1;
}

NOINLINE static int helper(const int *value, int scale)
{
	return *value * scale + sink;
}

NOINLINE int interpret(const char *program, int steps)
{
	int stack[8] = { 0 };
	unsigned top = 0;
	for (const char *at = program; steps--; at = at[1] ? at + 1 : program) {
		switch (*at) {
		case 'p':
			stack[++top % 8] = steps;
			break;
		case '+':
			stack[(top - 1) % 8] += stack[top % 8];
			top--;
			break;
		case 'c':
			stack[top % 8] = checked(stack[top % 8] & 0xff);
			break;
		case 'h':
			stack[top % 8] = helper(&steps, 3);
			break;
		case '?':
			if (stack[top % 8] & 2)
				record(steps);
			break;
		default:
			top = 0;
		}
	}
	return stack[1];
}

NOINLINE void never_runs(void)
{
	sink = 0;
}

int main(void)
{
	choose(rounds);
	divide_or_not(rounds - 111);
	unrolled(rounds + 89);
	vectorized(rounds + 172);
	sink = interpret("pp+?hp?+.", rounds);
	for (int i = 0; i < 200; i++)
		sink = checked(i);
	sink = tally(rounds / 10);
	return 0;
}
