/* Link-time optimization renames these: one to export it, and one as its name is taken. */
extern volatile long sink;

__attribute__((noinline)) static void promoted(long count)
{
	for (long i = 0; i < count; i++)
		sink = i % 3 ? sink + i : sink / 7; /* WORK */
}

__attribute__((noinline)) static void local(long count)
{
	for (long i = 0; i < count; i++)
		sink = i % 5 ? sink + i : sink / 9; /* WORK */
}

long imported(long count)
{
	promoted(count);
	local(count);
	return count;
}
