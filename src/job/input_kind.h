/* Kinds of input, which are told apart by their content. */
#ifndef PM_JOB_INPUT_KIND_H
#define PM_JOB_INPUT_KIND_H

#include "job/job.h"
#include "profile/stacks.h"

struct pm_branch_profile;
struct pm_compiler_profile;
struct pm_refit;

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
	struct pm_refit *refit; /* optional: tests each compiler profile before it is added */
	/* Run on each recording, in the pass that counts its stacks. They fill in the others. */
	const struct pm_consumer *consumers;
	size_t consumer_count;
	bool needs_contexts; /* the branches are to be counted by calling context too */

	bool will_name;	 /* `stacks` will be named, so debug info may load meanwhile */
	uint64_t weight; /* of the input being loaded; pm_job_load() sets it */
};

enum pm_certainty { PM_NOT_THIS_KIND, PM_COULD_BE_THIS_KIND, PM_LIKELY_THIS_KIND, PM_IS_THIS_KIND };

/** The file job/inputs/NAME.c defines pm_input_NAME, and the build lists it in the table. */
struct pm_input_kind {
	const char *description; /* "a perf recording" */
	bool loads_apart;  /* load() changes only what it adds to, so several may run at once */
	unsigned contents; /* enum pm_content */
	/** Judges by input->head, and must not read on. */
	enum pm_certainty (*recognize)(const struct pm_input *input);

	/* The rest is optional. */
	const struct pm_flag *dump_flags;
	/** The --to format that `merge` writes such inputs in when nothing else settles it. */
	const char *merged_format;
	/** For containers: opens what is inside, which is then recognized afresh. */
	struct pm_error *(*unwrap)(const struct pm_job *job, struct pm_input *input,
				   struct pm_input **out);
	struct pm_error *(*load)(const struct pm_job *job, struct pm_input *input,
				 struct pm_load *load);
	struct pm_error *(*dump)(const struct pm_job *job, struct pm_input *input);
	/** Appends what `info` prints. */
	struct pm_error *(*describe)(const struct pm_job *job, struct pm_input *input,
				     struct pm_buffer *out);
};

/** Ends with NULL. */
extern const struct pm_input_kind *const pm_input_table[];

/** Finds the kind that @input is most like, if any, and returns how sure that is. */
enum pm_certainty pm_input_judge(const struct pm_input *input,
				 const struct pm_input_kind **out_kind);

#endif
