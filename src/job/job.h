/*
 * One run of a command: its inputs, its settings, and what it has to tell the user. Settings are
 * the command line's long flags without their dashes, so that the command, the drop-ins and the
 * public API share one vocabulary. One thread uses a job.
 */
#ifndef PM_JOB_JOB_H
#define PM_JOB_JOB_H

#include "pipeline/pipeline.h"

/** Describes a setting. A table of them ends with a row of zeros. */
struct pm_flag {
	const char *name;
	char letter; /* 0 for none */
	/* NULL for a switch. "[X]" is optional and attached; "[ X]" may also be the next word. */
	const char *argument;
	const char *help; /* NULL hides it, as for another spelling */
};

/** The row of this name in @table, which may be NULL; or NULL. */
const struct pm_flag *pm_flag_find(const struct pm_flag *table, const char *name);

static inline bool pm_flag_needs_value(const struct pm_flag *flag)
{
	return flag->argument && flag->argument[0] != '[';
}

/* Rows that the tables of several commands have. */
#define PM_INPUT_FLAG { "input", 'i', "INPUT", "another way to name the input" }
#define PM_OUTPUT_FLAG { "output", 'o', "OUT", "the file to write; - is standard output" }
#define PM_TEXT_OUTPUT_FLAG { "output", 'o', "OUT", "the file to write (default: standard output)" }

/* Settings that mean the same in every command, and that pm_job_prepare() acts on. */
extern const struct pm_flag pm_search_flags[];	 /* --binary, --symfs, --vmlinux... */
extern const struct pm_flag pm_filter_flags[];	 /* --event, --pid, --time... */
extern const struct pm_flag pm_stack_flags[];	 /* --labels, --no-kernel */
extern const struct pm_flag pm_pipeline_flags[]; /* --jobs, --no-unwind, --strict... */

struct pm_setting {
	const char *name;
	const char *value; /* "" for a switch */
};

struct pm_job_input {
	const char *path;
	uint64_t weight;
};

struct pm_job {
	PM_VECTOR(struct pm_job_input) inputs;
	PM_VECTOR(struct pm_setting) settings; /* in the order given */
	struct pm_notes *notes;
	unsigned output_flags; /* enum pm_output_flags */

	/* Set by pm_job_prepare(), but for the progress callback, which is the caller's. */
	struct pm_search_options search;
	struct pm_pipeline_options pipeline;

	struct pm_arena arena; /* for what lives as long as the job */
};

struct pm_error *pm_job_new(struct pm_job **out);
void pm_job_free(struct pm_job *job);
PM_DEFINE_AUTO(pm_job, pm_job_free)

/* These copy their strings. */
struct pm_error *pm_job_add_input(struct pm_job *job, const char *path, uint64_t weight);
struct pm_error *pm_job_set(struct pm_job *job, const char *name, const char *value);

/** pm_job_set(), once @value is found to suit @flag. NULL is no value. */
struct pm_error *pm_job_set_flag(struct pm_job *job, const struct pm_flag *flag, const char *value);

/** The last value of a setting, or @fallback. */
const char *pm_job_text(const struct pm_job *job, const char *name, const char *fallback);
bool pm_job_has(const struct pm_job *job, const char *name);
/** Leaves *@value alone when the setting is absent. Out of range is a usage error. */
struct pm_error *pm_job_number(const struct pm_job *job, const char *name, uint64_t lowest,
			       uint64_t highest, uint64_t *value);
/** Every value of a setting, each split at @separator unless that is 0. The job owns the list. */
struct pm_error *pm_job_list(struct pm_job *job, const char *name, char separator,
			     const char *const **out, size_t *out_count);

/** Checks the shared settings and acts on them. Call it once, after the last pm_job_set(). */
struct pm_error *pm_job_prepare(struct pm_job *job);

/** Warns of each of @flags that was given, that it has no effect on @what. */
void pm_job_note_idle(const struct pm_job *job, const struct pm_flag *flags, const char *what);
/** Warns that --jobs has no effect, if it asks for several threads. */
void pm_job_note_one_thread(const struct pm_job *job);
/** The error for filters that leave no sample. */
struct pm_error *pm_job_nothing_passes(void);

/** Fails under --strict once damage has been noted. Call it before anything is committed. */
struct pm_error *pm_job_check(const struct pm_job *job);
/** Whether the "output" setting has this ending, in either case. */
bool pm_job_output_ends_with(const struct pm_job *job, const char *ending);
/** Whether the output is the existing file that @path, or for "-" standard input, leads to. */
bool pm_job_output_replaces(const struct pm_job *job, const char *path);
/** Refuses, before any work, a folder that takes no file and a terminal for what @is_binary. */
struct pm_error *pm_job_check_output(const struct pm_job *job, bool is_binary);
/** Opens the "output" setting, or standard output without one. It may not be an input. */
struct pm_error *pm_job_open_output(const struct pm_job *job, struct pm_output **out);
/** For one of several files: makes @path the output and writes @buffer, but does not commit. */
struct pm_error *pm_job_stage(struct pm_job *job, const char *path, struct pm_buffer *buffer,
			      struct pm_output **out);
/** pm_job_check(), then commits. */
struct pm_error *pm_job_commit(const struct pm_job *job, struct pm_output *output);
/** Opens the output, writes @buffer and commits. */
struct pm_error *pm_job_save(const struct pm_job *job, struct pm_buffer *buffer);

#endif
