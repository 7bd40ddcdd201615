/*
 * The flag syntax of autofdo's tools, which is that of gflags and Abseil: one dash or two,
 * "-f v" or "-f=v", "--nof", flags among operands, "--" and --flagfile.
 */
#ifndef CLI_COMPAT_AUTOFDO_FLAGS_H
#define CLI_COMPAT_AUTOFDO_FLAGS_H

#include "cli/command.h"

/** A table ends with a row of zeros. */
struct autofdo_flag {
	const char *name;
	const char *fallback; /* "true" or "false" makes it a switch; "" is no value */
	/* The job's setting for a value other than the fallback, so their defaults must agree. */
	const char *setting;
	const char *help; /* NULL for a flag that has no effect, which is said when it is given */
};

#define MAX_AUTOFDO_TABLES 4

/** Start from { .tables = { ... } }. */
struct autofdo_arguments {
	const struct autofdo_flag *tables[MAX_AUTOFDO_TABLES];
	bool takes_operands; /* which become the job's inputs */
	bool is_done;	     /* --help or --version was answered */
	struct invocation *invocation;
};

/** Consumes invocation->arguments. The caller prepares the job. */
struct pm_error *autofdo_parse(struct invocation *invocation, struct autofdo_arguments *arguments);
/** Lists the flags, for --help and the man page. */
void autofdo_put_flags(const struct autofdo_arguments *arguments, struct pm_buffer *out);
/** The value that was given, or else the fallback. */
const char *autofdo_text(const struct autofdo_arguments *arguments, const char *name);
bool autofdo_switch(const struct autofdo_arguments *arguments, const char *name);
bool autofdo_was_given(const struct autofdo_arguments *arguments, const char *name);

#endif
