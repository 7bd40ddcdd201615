/* Parses a command line into a job, by the command's flag tables. */
#ifndef CLI_FLAGS_H
#define CLI_FLAGS_H

#include "cli/command.h"

struct flag_tables {
	const struct pm_flag *tables[MAX_FLAG_TABLES];
	size_t count;
};

/** Every table of @command, the flags that all commands have included. */
struct flag_tables flags_of(const struct command *command);
/* The flag that --@name or -@letter selects, or NULL. */
const struct pm_flag *flags_by_name(const struct flag_tables *flags, const char *name);
const struct pm_flag *flags_by_letter(const struct flag_tables *flags, char letter);
/** Consumes invocation->arguments. */
struct pm_error *flags_parse(struct invocation *invocation);

/** Keeps the known word closest to a mistyped one. Start from { .typed = word }. */
struct suggestion {
	const char *typed;
	const char *best; /* NULL while nothing is close */
	unsigned distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *known);

#endif
