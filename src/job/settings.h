/*
 * All that the user asked of one command. A parser fills it in through flags (job/flag.h), the
 * command completes it, and from then on it is only read.
 */
#ifndef PM_JOB_SETTINGS_H
#define PM_JOB_SETTINGS_H

#include "base/parallel.h"
#include "job/flag.h"
#include "pipeline/pipeline.h"

struct pm_weighted_input {
	const char *path;
	uint64_t weight;
};

typedef PM_VECTOR(struct pm_weighted_input) pm_weighted_inputs;

struct pm_stored_options {
	const struct pm_options_type *type;
	void *values;
};

/** All zeros is the default. The fields here are those that several commands share. */
struct pm_settings {
	pm_weighted_inputs inputs;
	pm_weighted_inputs weighted_inputs; /* join `inputs`, at their end, before a job is made */
	pm_string_list input_lists;	    /* the @LIST files that named some inputs */
	pm_string_list
		operands; /* of a command that takes no inputs, such as a program to record */
	const char *output;
	/* NULL until --to, the name of the output or a drop-in settles it. */
	const struct pm_output_format *format;
	unsigned output_flags; /* enum pm_output_flags */
	bool adds_to_output;   /* the output is a running total, so it may be an input too */

	bool is_quiet;
	bool is_verbose;
	bool wants_help;
	bool wants_version;
	bool wants_json;
	bool is_dry_run;
	bool is_strict;

	/* Finding binaries. A job puts the two lists into its copy of `search`. */
	struct pm_search_options search;
	pm_string_list binaries;
	pm_string_list debug_directories;

	/* Reading recordings. A job completes its copy of `pipeline`. */
	struct pm_pipeline_options pipeline;
	uint64_t sort_memory_mib;
	bool ignores_stack_data;
	bool rejects_stack_data;

	/* Counting and naming stacks. */
	const char *labels;	  /* with commas between; NULL for the default */
	const char *shown_labels; /* that default, if the output would merge the others */
	bool needs_cpu_labels;
	bool drops_kernel_frames;
	bool hides_inlines;
	bool adds_perf_comments;

	/* For the parsers. */
	bool has_one_dash; /* how messages spell a flag */
	PM_VECTOR(const struct pm_flag *) given;
	PM_VECTOR(struct pm_stored_options) stored; /* the options of commands and formats */
	struct pm_arena arena;			    /* holds all of the above */
};

PM_DECLARE_OPTIONS(pm_settings);

/** Sets a flag's field from @text, which is copied. NULL is no value. */
struct pm_error *pm_settings_apply(struct pm_settings *settings, const struct pm_flag *flag,
				   const char *text);
/** The same, but the flag does not count as given by the user. */
struct pm_error *pm_settings_preset(struct pm_settings *settings, const struct pm_flag *flag,
				    const char *text);
/** Copies @path. */
struct pm_error *pm_settings_add_input(struct pm_settings *settings, const char *path,
				       uint64_t weight);
void pm_settings_fini(struct pm_settings *settings);

/** The values of `struct @options`: its defaults, unless a flag has changed them. */
#define PM_OPTIONS(settings, options) \
	((const struct options *)pm_settings_options(settings, &options##_type))
/** The same for changing them. NULL when out of memory. */
#define PM_OPTIONS_TO_SET(settings, options) \
	((struct options *)pm_settings_options_to_set(settings, &options##_type))
/** Whether the user gave a flag that sets this field. */
#define PM_WAS_GIVEN(settings, options, member) \
	pm_settings_was_given(settings, (struct pm_option)PM_OPTION(options, member))
/** Appends a value to a vector in @settings, which own its memory. Yields an error or NULL. */
#define PM_SETTINGS_PUSH(settings, vector, ...)                                             \
	pm_settings_push(settings, vector, (__typeof__(*(vector)->items)[]){ __VA_ARGS__ }, \
			 sizeof(*(vector)->items))

const void *pm_settings_options(const struct pm_settings *settings,
				const struct pm_options_type *type);
void *pm_settings_options_to_set(struct pm_settings *settings, const struct pm_options_type *type);
bool pm_settings_was_given(const struct pm_settings *settings, struct pm_option option);
PM_MUST_CHECK struct pm_error *pm_settings_push(struct pm_settings *settings, void *vector,
						const void *item, size_t item_size);

/* Flags that mean the same in every command that has them. */
extern const struct pm_flag pm_search_flags[];	 /* --binary, --symfs, --vmlinux... */
extern const struct pm_flag pm_filter_flags[];	 /* --event, --pid, --time... */
extern const struct pm_flag pm_stack_flags[];	 /* --labels, --no-kernel */
extern const struct pm_flag pm_pipeline_flags[]; /* --jobs, --no-unwind, --strict... */
extern const struct pm_flag pm_message_flags[];	 /* --quiet, --verbose */

pm_flag_reader pm_read_input;

#define PM_AS_INPUT PM_AS_CUSTOM(pm_settings, inputs, pm_read_input)
#define PM_AS_OUTPUT PM_AS_TEXT(pm_settings, output)
#define PM_AS_JSON PM_AS_SWITCH(pm_settings, wants_json)
#define PM_AS_JOBS PM_AS_NUMBER(pm_settings, pipeline.jobs, 1, PM_MAX_JOBS)

#define PM_INPUT_FLAG { "input", 'i', "INPUT", "another way to name the input", PM_AS_INPUT }
#define PM_OUTPUT_FLAG \
	{ "output", 'o', "OUT", "the file to write; - is standard output", PM_AS_OUTPUT }
#define PM_TEXT_OUTPUT_FLAG \
	{ "output", 'o', "OUT", "the file to write (default: standard output)", PM_AS_OUTPUT }

#endif
