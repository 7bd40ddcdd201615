/* A second file for machine.c, or its library. Its static function has a namesake there. */
static volatile int total;

__attribute__((noinline)) static int helper(int value)
{
	return total += value;
}

int tally(int rounds)
{
	for (int i = 0; i < rounds; i++)
		helper(i); /* tally-call: 31 */
	return total;
}
