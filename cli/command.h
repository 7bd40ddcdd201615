/* A command of the perfmill executable, or a drop-in that is chosen by the executable's name. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "job/job.h"

enum exit_status { EXIT_USABLE = 0, EXIT_NO_RESULT = 1, EXIT_BAD_USAGE = 2 };

struct invocation {
	const struct command *command;
	const char *name; /* "perfmill convert", or a drop-in's: the start of each message */
	struct pm_job *job;
	/* What was not parsed, ending with NULL: see enum operands. */
	char **arguments;
	int argument_count;
	int exit_status; /* set it to exit with something other than the error's usual status */
};

enum operands {
	OPERANDS_INPUTS,    /* become the job's inputs, perf.data by default */
	OPERANDS_ONE_INPUT, /* the same, but at most one */
	OPERANDS_COMMAND,   /* from the first one on, everything is left in `arguments` */
	OPERANDS_UNPARSED,  /* the command has a syntax of its own, and prepares the job itself */
};

#define MAX_FLAG_TABLES 32

/**
 * The file commands/NAME.c or compat/NAME.c defines command_NAME. The build lists it in a table,
 * and links a drop-in's name to the executable.
 */
struct command {
	const char *name;
	const char *summary;  /* one line */
	const char *usage;    /* what follows the name */
	const char *examples; /* whole lines */
	enum operands operands;
	/* Become the job's settings. Where names or letters clash, the earlier table wins. */
	const struct pm_flag *flags[6];
	/** Optional: stores up to @capacity more tables, and returns how many. */
	size_t (*more_flags)(const struct pm_flag **tables, size_t capacity);
	/** Optional: appends to --help. */
	void (*more_help)(struct pm_buffer *out);
	/** The caller prints the job's notes and the error, and picks the exit status. */
	struct pm_error *(*run)(struct invocation *invocation);
};

/* Both end with NULL. */
extern const struct command *const command_table[];
extern const struct command *const drop_in_table[];

#endif
