/* The optimizer makes one call of the two in choose(). */
volatile int sink;

static int add(int value)
{
	return sink += value;
}

int (*volatile action)(int) = add;

__attribute__((noinline)) int choose(int value, int (*act)(int))
{
	int result;
	if (value & 1) {
		sink = 1;
		result = act(value + 1);
	} else {
		sink ^= 3;
		result = act(value * 5);
	}
	return result + 1;
}

int main(void)
{
	for (int i = 0; i < 50; i++)
		choose(i, action);
	return 0;
}
