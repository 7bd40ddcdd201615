/* One run of the executable: as perfmill, or under the name of a tool that it stands in for. */
#ifndef CLI_INVOCATION_H
#define CLI_INVOCATION_H

#include "job/command.h"

enum exit_status { EXIT_USABLE = 0, EXIT_NO_RESULT = 1, EXIT_BAD_USAGE = 2 };

struct invocation {
	const struct pm_command *command; /* whose help --help shows */
	const struct syntax *syntax;	  /* NULL for our own */
	const char *name; /* "perfmill convert", or a drop-in's: the start of each message */
	const char *const *arguments; /* those that are not parsed yet, ending with NULL */
	struct pm_settings settings;
	struct pm_notes *notes;
	int signal_fd;	 /* -1 until a command asks for it */
	int exit_status; /* set it to exit with something other than the error's usual status */
};

/** A command-line syntax whose tables mean something else than ours. */
struct syntax {
	/** Turns the invocation's arguments into its settings. */
	struct pm_error *(*parse)(struct invocation *invocation);
	/** Lists the flags, for --help and the man page. */
	void (*put_flags)(const struct pm_command *manual, struct pm_buffer *out);
};

/**
 * A *drop-in* takes another tool's command line, and runs a command of ours. The file
 * compat/NAME.c defines drop_in_NAME; the build lists it, and links NAME to the executable.
 */
struct drop_in {
	struct pm_command manual;    /* the name, and the rest of its help */
	const struct syntax *syntax; /* NULL if `run` parses the arguments */
	/** The caller prints the notes and the error, and picks the exit status. */
	struct pm_error *(*run)(struct invocation *invocation);
};

/** Ends with NULL. */
extern const struct drop_in *const drop_in_table[];

#endif
