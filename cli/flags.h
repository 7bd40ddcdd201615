/* perfmill's own syntax, which is GNU's and perf's: -x, -xVALUE, --name, --name=VALUE and "--". */
#ifndef CLI_FLAGS_H
#define CLI_FLAGS_H

#include "cli/invocation.h"

/** Every table of @command, with --help. */
struct pm_flag_tables flags_of(const struct pm_command *command);
/** The flag that -@letter selects, or NULL. */
const struct pm_flag *flags_by_letter(const struct pm_flag_tables *flags, char letter);
/** Takes @words, which end with NULL, as the flags and operands of @command. */
struct pm_error *flags_parse(const struct pm_command *command, const char *const *words,
			     struct pm_settings *settings);
/** The known flag that is closest to the mistyped @name, or NULL if none is close. */
const char *flags_suggest(const struct pm_flag_tables *flags, const char *name);
/** The error for --@name, with a suggestion. */
struct pm_error *flags_unknown(const struct pm_flag_tables *flags, const char *name);

/** Keeps the known word closest to a mistyped one. Start from { .typed = word }. */
struct suggestion {
	const char *typed;
	const char *best; /* NULL while nothing is close */
	unsigned distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *known);

#endif
