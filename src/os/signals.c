#include "os/signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>

bool pm_signal_is_ignored(int signal_number)
{
	struct sigaction action;
	return sigaction(signal_number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

struct pm_error *pm_signals_catch_stop(int *out_fd)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGQUIT);
	sigaddset(&signals, SIGTERM);
	/* Under nohup, a terminal that closes is not to end the run. */
	if (!pm_signal_is_ignored(SIGHUP))
		sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	*out_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	return *out_fd < 0 ? pm_error_system(errno, "cannot catch signals") : NULL;
}
