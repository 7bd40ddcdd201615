/* hot() and cold() are too large to inline, unless a profile says that it pays. */
#define MIX(n) x = (x ^ x >> (n % 13 + 3)) * (2654435761u + 2 * n);
#define MIX4(n) MIX(n) MIX((n + 1)) MIX((n + 2)) MIX((n + 3))
#define MIX24(n) MIX4(n) MIX4((n + 4)) MIX4((n + 8)) MIX4((n + 12)) MIX4((n + 16)) MIX4((n + 20))

static inline unsigned hot(unsigned x)
{
	MIX24(0)
	MIX24(30)
	return x;
}

static inline unsigned cold(unsigned x)
{
	MIX24(100)
	MIX24(130)
	return x;
}

unsigned elsewhere(unsigned x)
{
	return hot(cold(hot(cold(x)) + 1));
}

__attribute__((noinline)) unsigned work(unsigned x, long rounds)
{
	for (long i = 0; i < rounds; i++) {
		if (rounds != 7)
			x = hot(x + i);
		else
			x = cold(x + i);
	}
	return x;
}
