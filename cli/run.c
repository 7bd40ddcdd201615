#include "cli/run.h"

#include "cli/help.h"
#include "cli/messages.h"
#include "os/kernel.h"
#include "os/signals.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

static struct pm_error *prepare_process(void *context, unsigned needs)
{
	struct invocation *invocation = context;
	if (needs & PM_NEED_MANY_DESCRIPTORS)
		pm_kernel_raise_descriptor_limit();
	if (needs & PM_NEED_CHILD_STATUS)
		signal(SIGCHLD, SIG_DFL);
	if (needs & PM_NEED_NO_SUSPEND)
		signal(SIGTSTP, SIG_IGN);
	return needs & PM_NEED_STOP_SIGNALS ? pm_signals_catch_stop(&invocation->signal_fd) : NULL;
}

/** A signal from the terminal has reached the whole process group. Others came to us alone. */
static int take_signal(void *context)
{
	const struct invocation *invocation = context;
	struct signalfd_siginfo caught;
	if (read(invocation->signal_fd, &caught, sizeof(caught)) != sizeof(caught) ||
	    caught.ssi_code == SI_KERNEL)
		return 0;
	/* A shell's background job ignores SIGINT and SIGQUIT, and so does what it starts. */
	return pm_signal_is_ignored((int)caught.ssi_signo) ? SIGTERM : (int)caught.ssi_signo;
}

static void show_notes(void *invocation)
{
	messages_print_notes(invocation, PM_NOTE_SUMMARY);
}

struct pm_error *run_command(struct invocation *invocation, const struct pm_command *command)
{
	if (invocation->settings.wants_help)
		return help_print(invocation);
	const struct pm_frontend frontend = {
		.notes = invocation->notes,
		.handles_sigbus = true,
		.stop_fd = &invocation->signal_fd,
		.exit_status = &invocation->exit_status,
		.context = invocation,
		.progress = messages_start_progress(invocation),
		.show_notes = show_notes,
		.prepare_process = prepare_process,
		.take_signal = take_signal,
	};
	return pm_command_run(command, &invocation->settings, &frontend);
}
