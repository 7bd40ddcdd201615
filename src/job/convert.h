/* Output formats, and the main job: all inputs to one output. */
#ifndef PM_JOB_CONVERT_H
#define PM_JOB_CONVERT_H

#include "job/load.h"

/** The file job/outputs/NAME.c defines pm_output_NAME, and the build lists it in the table. */
struct pm_output_format {
	const char *name; /* as --to spells it */
	const char *read_by;
	const char *endings[4];
	const struct pm_flag *flags; /* its own settings; may be NULL */
	/** Loads the job's inputs and writes its output. */
	struct pm_error *(*write)(struct pm_job *job);
	/** Optional: whether to choose this format for an ending that others have too. */
	struct pm_error *(*claims)(struct pm_job *job, bool *out);
};

/** Ends with NULL. */
extern const struct pm_output_format *const pm_output_table[];

/** The format of the "to" setting, else that of the "output" setting's ending. NULL if neither. */
struct pm_error *pm_job_find_format(struct pm_job *job, const struct pm_output_format **out);
/** Converts the inputs of a prepared job. */
struct pm_error *pm_job_convert(struct pm_job *job);

#endif
