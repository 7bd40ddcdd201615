/* A library whose one busy function is named by -DNAME=. */
__attribute__((noinline)) unsigned long NAME(long rounds)
{
	volatile unsigned long value = 1;
	while (rounds--)
		value = value * 31 + 7;
	return value;
}

unsigned long run(long rounds)
{
	return NAME(rounds) + 1;
}
