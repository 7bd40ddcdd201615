/* Kinds of input, told apart by content, and adding a job's inputs up into profiles. */
#ifndef PM_JOB_LOAD_H
#define PM_JOB_LOAD_H

#include "job/job.h"
#include "profile/stacks.h"

struct pm_branch_profile;
struct pm_compiler_profile;

enum pm_content {
	PM_CONTENT_RECORDS = 1 << 0,  /* it is a recording, which consumers can be run on */
	PM_CONTENT_STACKS = 1 << 1,   /* counts by call stack */
	PM_CONTENT_BRANCHES = 1 << 2, /* counts by address, range and branch */
	PM_CONTENT_COMPILER = 1 << 3, /* counts by source line, as compilers read them */
};

/** What to add inputs to. A kind fills in those that are not NULL and that it has. */
struct pm_load {
	struct pm_stack_profile *stacks;
	struct pm_branch_profile *branches;
	struct pm_compiler_profile *compiler;
	/* Run on each recording, in the pass that counts its stacks. They fill in the others. */
	const struct pm_consumer *consumers;
	size_t consumer_count;

	uint64_t weight; /* of the input being loaded; pm_job_load() sets it */
};

enum pm_certainty { PM_NOT_THIS_KIND, PM_COULD_BE_THIS_KIND, PM_LIKELY_THIS_KIND, PM_IS_THIS_KIND };

/** The file job/inputs/NAME.c defines pm_input_NAME, and the build lists it in the table. */
struct pm_input_kind {
	const char *description; /* "a perf recording" */
	unsigned contents;	 /* enum pm_content */
	/** Judges by input->head, and must not read on. */
	enum pm_certainty (*recognize)(const struct pm_input *input);

	/* The rest is optional. */
	const struct pm_flag *dump_flags;
	/** The --to format that `merge` writes such inputs in when nothing else settles it. */
	const char *(*merged_format)(const struct pm_input *input);
	/** For containers: opens what is inside, which is then recognized afresh. */
	struct pm_error *(*unwrap)(struct pm_job *job, struct pm_input *input,
				   struct pm_input **out);
	struct pm_error *(*load)(struct pm_job *job, struct pm_input *input, struct pm_load *load);
	struct pm_error *(*dump)(struct pm_job *job, struct pm_input *input);
	/** Compares two inputs. Kinds that can be compared with each other share the function. */
	struct pm_error *(*diff)(struct pm_job *job, struct pm_input *before,
				 struct pm_input *after);
};

/** Ends with NULL. */
extern const struct pm_input_kind *const pm_input_table[];

/** The kind that @input is most like. *@out_kind is left alone when it is like none. */
struct pm_error *pm_input_judge(const struct pm_input *input, const struct pm_input_kind **out_kind,
				enum pm_certainty *out_certainty);
/** Opens @path, unwraps it and tells its kind. */
struct pm_error *pm_job_open_input(struct pm_job *job, const char *path, struct pm_input **out,
				   const struct pm_input_kind **out_kind);
/** As pm_job_open_input(), for commands that take nothing but a recording. */
struct pm_error *pm_job_open_recording(struct pm_job *job, const char *path, struct pm_input **out);

/** Adds one open input to @load. It is an error if it has nothing that @load wants. */
struct pm_error *pm_job_load_input(struct pm_job *job, struct pm_input *input,
				   struct pm_load *load);
/** Adds every input of the job to @load. */
struct pm_error *pm_job_load(struct pm_job *job, struct pm_load *load);

/** Fails on a profile without samples; otherwise names its locations as the settings say. */
struct pm_error *pm_job_finish_stacks(struct pm_job *job, struct pm_stack_profile *profile);
/** All inputs as one named profile that is not empty, with the halves of an event joined. */
struct pm_error *pm_job_load_stacks(struct pm_job *job, struct pm_stack_profile **out);

#endif
