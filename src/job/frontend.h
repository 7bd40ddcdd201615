/* What a command needs of its *frontend*: the perfmill executable, or the public functions. */
#ifndef PM_JOB_FRONTEND_H
#define PM_JOB_FRONTEND_H

#include "pipeline/pipeline.h"

/** Changes to the whole process. The library leaves them to its own caller. */
enum pm_process_need {
	PM_NEED_STOP_SIGNALS = 1 << 0,	   /* Ctrl-C and the like only make *stop_fd readable */
	PM_NEED_CHILD_STATUS = 1 << 1,	   /* SIGCHLD is not ignored, which would lose it */
	PM_NEED_NO_SUSPEND = 1 << 2,	   /* Ctrl-Z is ignored */
	PM_NEED_MANY_DESCRIPTORS = 1 << 3, /* the soft limit is raised to the hard one */
};

/** The functions are optional, and get `context`. */
struct pm_frontend {
	struct pm_notes *notes;
	bool handles_sigbus; /* so binaries may be mapped, not copied: see object/lazy_copy.h */
	/* Becomes readable when a command that runs until it is stopped is to stop. -1 for never.
	 */
	const int *stop_fd;
	int *exit_status; /* gets that of a program which the command ran */

	void *context;
	pm_progress_function *progress;
	/** Shows the notes so far and forgets them. Long-running commands call it as they go. */
	void (*show_notes)(void *context);
	/** @needs holds enum pm_process_need. */
	struct pm_error *(*prepare_process)(void *context, unsigned needs);
	/**
	 * Takes one request off *stop_fd. Returns the signal to pass on to a program that the
	 * command started, or 0 if that has had it too. Without this function it gets one SIGTERM.
	 */
	int (*take_signal)(void *context);
};

#endif
