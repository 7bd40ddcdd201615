/* A loop that is entered 20 times, for 3 rounds each. Tests single-step the whole run. */
volatile int sink;
volatile int rounds = 3;

__attribute__((noinline)) void repeat(int count)
{
	for (int i = sink = 0; i < count; i++)
		sink = i;
}

int main(void)
{
	int left = 20;
	do
		repeat(rounds);
	while (--left);
	return 0;
}
