/*
 * A server whose master only waits. Its worker and the worker's child are busy until standard
 * input closes. It prints "ready" and their two ids. With an argument, the child hides from
 * debuggers as a holder of keys does.
 */
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile unsigned long sink;

#define SERVE(name)                                                           \
	__attribute__((noinline, noipa)) void name(void)                      \
	{                                                                     \
		while (!poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, 0)) \
			for (int i = 0; i < 1000000; i++)                     \
				sink += (unsigned long)i;                     \
	}

SERVE(in_worker)
SERVE(in_grandchild)

int main(int argc, char **argv)
{
	(void)argv;
	if (fork() == 0) {
		if (fork() == 0) {
			prctl(PR_SET_DUMPABLE, argc < 2);
			dprintf(STDOUT_FILENO, "ready %d %d\n", getppid(), getpid());
			in_grandchild();
		} else {
			in_worker();
		}
	}
	wait(NULL);
	return 0;
}
