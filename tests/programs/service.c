/*
 * A stand-in for a service: `service MILLISECONDS [fork]`, of processor time. With 0 it runs until
 * its standard input ends. With "fork", a child is born when the first byte arrives there, and
 * works too.
 */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned sink;

static inline unsigned scramble(unsigned value)
{
	return value * 2654435761u ^ value >> 13;
}

__attribute__((noinline)) static void parse(unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		sink = i % 3 ? scramble(sink) : sink + i;
}

__attribute__((noinline)) static void render(unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		sink += scramble(i);
}

__attribute__((noinline)) static void help_out(void)
{
	for (unsigned i = 0; i < 100000; i++)
		sink ^= i;
}

int main(int argc, char **argv)
{
	volatile char secret[] = "the-password-on-the-stack";
	clock_t limit = atol(argv[1]) * (CLOCKS_PER_SEC / 1000);
	int is_child = 0;
	for (long round = 0; !limit || clock() < limit; round++) {
		/* Rounds of one length could keep step with the timer. */
		parse(200000 + 2000 * (unsigned)secret[round % 23]);
		render(100000 + (unsigned)argc);
		if (is_child)
			help_out();
		char byte;
		if (limit || poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0) <= 0)
			continue;
		if (read(STDIN_FILENO, &byte, 1) <= 0)
			break;
		if (argc > 2 && strcmp(argv[2], "fork") == 0)
			is_child = fork() == 0;
	}
	wait(NULL);
	return 3 * !limit;
}
