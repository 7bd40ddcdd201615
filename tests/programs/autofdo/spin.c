/* Runs long enough for a timer to sample it. */
volatile unsigned sink;

int main(void)
{
	for (unsigned i = 0; i < 100000000; i++)
		sink += i;
	return 0;
}
