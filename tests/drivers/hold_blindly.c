/*
 * hold_blindly COMMAND...: holds and releases COMMAND again and again, wherever it is. The recorder
 * avoids threads that are in system calls; this finds them there. Exits with the command's status.
 */
#include "record/look_ahead/hold.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	pid_t child = fork();
	if (child == 0) {
		execv(argv[1], argv + 1);
		_exit(127);
	}
	unsigned in_calls = 0;
	int status = 0;
	while (waitpid(child, &status, WNOHANG) == 0) {
		/* A restarted call starts its timeout again, so this must be longer than those. */
		usleep(2500);
#ifdef __x86_64__
		static struct pm_thread_state state;
		struct pm_tracee tracee = { .child = child };
		if (pm_hold_begin(&tracee, child, &state) == PM_HOLD_HELD)
			pm_hold_end(&tracee);
		else
			in_calls++;
#endif
	}
	fprintf(stderr, "%u\n", in_calls);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
