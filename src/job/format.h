/* Output formats. */
#ifndef PM_JOB_FORMAT_H
#define PM_JOB_FORMAT_H

#include "format/llvm/llvm.h"
#include "job/job.h"
#include "profile/stacks.h"
#include "profile/timeline.h"

struct pm_branch_set;
struct pm_pgo;

struct pm_compiler_format {
	enum pm_compiler compiler; /* PM_COMPILER_UNKNOWN for the one that built each binary */
	enum pm_llvm_form form;
};

/** The file job/outputs/NAME.c defines pm_output_NAME, and the build lists it in the table. */
struct pm_output_format {
	const char *name; /* as --to spells it */
	const char *read_by;
	const char *endings[4];
	bool is_binary;		     /* so it is not for a terminal */
	bool is_private;	     /* it may hold stack memory, so only its owner may read it */
	const struct pm_flag *flags; /* its own; may be NULL */
	/** Optional: checks the settings before any work, and sets what this format implies. */
	struct pm_error *(*settle)(struct pm_settings *settings);

	/*
	 * A format sets one of these, which says what model of the inputs it takes. An output that
	 * it is given is open, and is put in place if the function succeeds.
	 */

	/** All inputs added up by call stack, with names. There is at least one sample. */
	struct pm_error *(*write_stacks)(const struct pm_job *job, struct pm_stack_profile *profile,
					 struct pm_output *output);
	/** Optional, beside write_stacks(): whether the profile is to have its `timeline`. */
	enum pm_time_detail (*wants_times)(const struct pm_job *job);
	/** As write_stacks() but without names, and the branches too. One of the two has counts. */
	struct pm_error *(*write_counts)(const struct pm_job *job, struct pm_stack_profile *stacks,
					 struct pm_branch_set *branches, struct pm_output *output);
	/** One recording, to run a pm_consumer on. */
	struct pm_error *(*write_recording)(const struct pm_job *job, struct pm_input *recording,
					    struct pm_output *output);
	/** All inputs added up by branch, for one binary. It saves its own files: see output.h. */
	struct pm_error *(*write_branches)(const struct pm_job *job, struct pm_pgo *pgo);
	/** A profile for Clang or GCC, which needs no function of its own. */
	struct pm_compiler_format compiler_profile;
};

/** Ends with NULL. */
extern const struct pm_output_format *const pm_output_table[];

/* The formats that drop-ins write. The last two are not in the table. */
extern const struct pm_output_format pm_output_gcov, pm_output_llvm, pm_output_llvm_binary,
	pm_output_llvm_text, pm_output_propeller, pm_output_text_samples, pm_output_afdo_binary,
	pm_output_pprof_plain;

/** NULL if there is none of this name. */
const struct pm_output_format *pm_format_named(const char *name);
/** The format that the ending of @path stands for, or NULL. */
const struct pm_output_format *pm_format_of_path(const char *path);

#endif
