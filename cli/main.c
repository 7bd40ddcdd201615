#include "base/macros.h"
#include "cli/dispatch.h"

#include <signal.h>

static void let_the_write_fail(int signal_number PM_UNUSED)
{
}

/**
 * A closed pipe or a file size limit should end in an error message, not in a silent death. A
 * handler does that without being inherited by the programs that we start, as ignoring would be.
 */
static void survive(int signal_number)
{
	struct sigaction old;
	const struct sigaction action = { .sa_handler = let_the_write_fail,
					  .sa_flags = SA_RESTART };
	if (sigaction(signal_number, NULL, &old) == 0 && old.sa_handler == SIG_DFL)
		sigaction(signal_number, &action, NULL);
}

int main(int argc, char **argv)
{
	survive(SIGPIPE);
	survive(SIGXFSZ);
	return dispatch(argc, argv);
}
