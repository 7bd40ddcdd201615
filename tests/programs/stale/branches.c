/* The tests edit this file. Each function has a branch that is taken once in 100 rounds. */
static volatile unsigned sink;

__attribute__((noinline)) unsigned common(unsigned x)
{
	return x * 2654435761u + 1;
}

__attribute__((noinline)) unsigned rare(unsigned x)
{
	return x ^ (x >> 3);
}

__attribute__((noinline)) static unsigned pick(unsigned x, int round)
{
	if (round % 100 == 0)
		x = rare(x) + 1;
	else
		x = common(x) + 2;
	return x;
}

__attribute__((noinline)) void leaf(unsigned x, int turn)
{
	sink = x;
	if (turn % 100 == 1)
		sink += 3;
	sink ^= 5;
}

static unsigned helper(unsigned x)
{
	sink = x;
	return x + sink;
}

int main(void)
{
	unsigned x = 1;
	for (int i = 0; i < 60000000; i++) {
		x = pick(x, i);
		leaf(helper(x), i);
	}
	return x == 7;
}
