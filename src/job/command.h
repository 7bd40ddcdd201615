/* The commands: what each takes, and running one. */
#ifndef PM_JOB_COMMAND_H
#define PM_JOB_COMMAND_H

#include "job/frontend.h"
#include "job/settings.h"

struct pm_job;

/** What the words that are no flags mean. */
enum pm_operands {
	PM_OPERANDS_INPUTS,    /* perf.data by default */
	PM_OPERANDS_ONE_INPUT, /* the same, but at most one */
	PM_OPERANDS_NAME,      /* at most one word, with no default */
	PM_OPERANDS_PROGRAM,   /* a program and its arguments; the first of them ends the flags */
	PM_OPERANDS_NONE,
};

#define PM_MAX_FLAG_TABLES 32

/** Where names or letters clash, the earlier table wins. */
struct pm_flag_tables {
	const struct pm_flag *tables[PM_MAX_FLAG_TABLES];
	size_t count;
};

/** Loops with @flag pointing at each row. `break` only leaves one table. */
#define PM_FLAGS_EACH(flag, flags)                                                             \
	for (size_t table_ = 0; table_ < (flags)->count; table_++)                             \
		for (const struct pm_flag *flag = (flags)->tables[table_]; flag && flag->name; \
		     flag++)

/** The file job/commands/NAME.c defines pm_command_NAME, and the build lists it in the table. */
struct pm_command {
	const char *name;
	const char *summary;  /* one line */
	const char *usage;    /* what follows the name */
	const char *examples; /* whole lines */
	enum pm_operands operands;
	bool has_perfcollect_syntax; /* its flags take one dash or two, in any case */
	bool needs_own_process;	     /* so the library starts the executable for it */
	const struct pm_flag *flags[6];

	/** Optional: adds tables after the first of `flags`, such as those of the formats. */
	void (*more_flags)(struct pm_flag_tables *flags);
	/** Optional: appends to --help. */
	void (*more_help)(struct pm_buffer *out);
	/** Optional: checks how the flags go together, and sets what they imply. */
	struct pm_error *(*settle)(struct pm_settings *settings, struct pm_notes *notes);
	struct pm_error *(*run)(const struct pm_job *job);
};

/** Ends with NULL. */
extern const struct pm_command *const pm_command_table[];

/* Those that a drop-in or another command runs. */
extern const struct pm_command pm_command_collect, pm_command_convert, pm_command_dump,
	pm_command_install, pm_command_merge, pm_command_report, pm_command_start, pm_command_stop,
	pm_command_view;

/** NULL if there is none of that name. */
const struct pm_command *pm_command_find(const char *name);
/** Every table of @command, --quiet and --verbose included. */
struct pm_flag_tables pm_command_flags(const struct pm_command *command);
/** Takes a word that is no flag. */
struct pm_error *pm_command_add_operand(const struct pm_command *command,
					struct pm_settings *settings, const char *word);
/** Completes @settings, makes a job of them and runs it. The notes are left to @frontend. */
struct pm_error *pm_command_run(const struct pm_command *command, struct pm_settings *settings,
				const struct pm_frontend *frontend);

/** Adds @table, unless it is NULL or is there already. */
void pm_flag_tables_add(struct pm_flag_tables *flags, const struct pm_flag *table);
/** The flag that --@name selects, or NULL. */
const struct pm_flag *pm_flag_tables_find(const struct pm_flag_tables *flags, const char *name);

#endif
