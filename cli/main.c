#include "base/macros.h"
#include "cli/dispatch.h"
#include "cli/invocation.h"
#include "record/look_ahead/inmate.h"
#include "record/unwind/live_unwinder.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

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

/**
 * Binaries are mapped, so one that is overwritten meanwhile faults. Only a recording can go on from
 * there. No other output has been put in place.
 */
static void report_lost_page(int signal_number, siginfo_t *cause, void *context PM_UNUSED)
{
	static const char message[] =
		"perfmill: error: a binary or debug file shrank or became "
		"unreadable while in use; try again once nothing writes to it\n";
	static atomic_flag is_reported = ATOMIC_FLAG_INIT;
	if (cause->si_code != BUS_ADRERR) {
		signal(signal_number, SIG_DFL);
		raise(signal_number);
		return;
	}
	if (pm_live_unwinder_survive_fault(cause->si_addr))
		return;
	while (atomic_flag_test_and_set(&is_reported))
		pause();
	(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	_exit(EXIT_NO_RESULT);
}

/**
 * A file of ours that got the number of a closed stream would be taken for that stream. These
 * stand-ins fail as a closed one does, and the programs that we start find the streams closed.
 */
static void reserve_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0)
			(void)open("/dev/null",
				   (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
	}
}

const bool pm_main_serves_as_sandbox = true;

int main(int argc, char **argv)
{
	pm_inmate_serve_if_asked();
	reserve_closed_streams();
	const struct sigaction on_fault = { .sa_sigaction = report_lost_page,
					    .sa_flags = SA_SIGINFO };
	sigaction(SIGBUS, &on_fault, NULL);
	survive(SIGPIPE);
	survive(SIGXFSZ);
	return dispatch(argc, argv);
}
