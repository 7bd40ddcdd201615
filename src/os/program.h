/* Runs other programs, such as LTTng's or a package manager, directly and never by a shell. */
#ifndef PM_OS_PROGRAM_H
#define PM_OS_PROGRAM_H

#include "base/buffer.h"

#include <sys/wait.h>

enum { PM_STATUS_NOT_EXECUTABLE = 126, PM_STATUS_NOT_FOUND = 127, PM_STATUS_SIGNAL_BASE = 128 };

/** What a shell puts in $? for a status that waitpid() gave. */
static inline int pm_shell_status(int status)
{
	return WIFSIGNALED(status) ? PM_STATUS_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

/** The place in PATH of the first folder that has @name, or -1. @out_path may be NULL. */
int pm_program_find(const char *name, struct pm_buffer *out_path);

struct pm_program {
	const char *const *words; /* ends with NULL; the first is looked up in PATH */
	const char *variable;	  /* NAME=VALUE to add to its environment, or NULL */
	uint64_t timeout_ms;	  /* 0 for none */
	/* It gets no signal from the terminal, and SIGTERM when the calling thread ends. */
	bool has_own_session;
};

/** Its input is empty. Both of its outputs go to @output_fd, unless that is -1. */
struct pm_error *pm_program_start(const struct pm_program *program, int output_fd, pid_t *out);
/** False if it is still running after @timeout_ms. *@out_status is as a shell gives it. */
bool pm_program_wait(pid_t pid, uint64_t timeout_ms, int *out_status);
/** Asks it to end, kills it if it does not, and waits for it. */
void pm_program_end(pid_t pid);

/**
 * Runs it to its end, and replaces @output with what it printed; with NULL it prints where we do.
 * An exit status other than 0 is an error, which quotes the last line.
 */
struct pm_error *pm_program_run(const struct pm_program *program, struct pm_buffer *output);
void pm_program_put_words(const char *const *words, struct pm_buffer *out);

#endif
