/* Runs one command of the loop, with its output in the log, until it ends or the user stops it. */
#ifndef PM_OPTIMIZE_STEP_H
#define PM_OPTIMIZE_STEP_H

#include "optimize/loop.h"

#define PM_WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/** @words ends with NULL, or is NULL. */
struct pm_error *pm_words_add(pm_string_list *list, const char *const *words);

struct pm_step {
	const char *what;	  /* for errors: "the build command" */
	const char *const *words; /* a program and its arguments, or NULL; ends with NULL */
	const char *command;	  /* a user's shell command, which follows `words`; or NULL */
	bool leaves_daemons;	  /* else all that it started is ended with it */
	bool ignores_program;	  /* only the status of `command` counts */
};

/** Fails unless the step exits with 0. *@out_cpu_seconds, if not NULL, includes its daemons. */
struct pm_error *pm_step_run(struct pm_loop *loop, const struct pm_step *step,
			     double *out_cpu_seconds);
/** Passes on the warnings that perfmill itself wrote to the log. */
void pm_step_relay_warnings(struct pm_loop *loop);
/** Keeps the log in the user's folder, and appends its last lines to @out unless that is NULL. */
struct pm_error *pm_step_keep_log(struct pm_loop *loop, struct pm_buffer *out,
				  const char **out_path);

#endif
