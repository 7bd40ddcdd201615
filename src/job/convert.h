/* Output formats, and the main job: all inputs to one output. */
#ifndef PM_JOB_CONVERT_H
#define PM_JOB_CONVERT_H

#include "job/load.h"

#define PM_CONVERT_FLAGS                                                            \
	{ "to", 0, "FORMAT", "the format, where OUT's ending does not settle it" }, \
		{ "weighted-input", 0, "N,INPUT", "an input that counts N times; may repeat" }

/** The file job/outputs/NAME.c defines pm_output_NAME, and the build lists it in the table. */
struct pm_output_format {
	const char *name; /* as --to spells it */
	const char *read_by;
	const char *endings[4];
	bool is_binary;		     /* so it is not for a terminal */
	const struct pm_flag *flags; /* its own settings; may be NULL */
	/** Loads the job's inputs and writes its output. */
	struct pm_error *(*write)(struct pm_job *job);
};

/** Ends with NULL. */
extern const struct pm_output_format *const pm_output_table[];

/** The format of the "to" setting, else that of the "output" setting's ending. NULL if neither. */
struct pm_error *pm_job_find_format(const struct pm_job *job, const struct pm_output_format **out);
/** The setting of this name that any format has, or NULL. */
const struct pm_flag *pm_output_flag_find(const char *name);
/** Converts the inputs of a prepared job. */
struct pm_error *pm_job_convert(struct pm_job *job);
/** The same, but where nothing else settles the format, the first input that has one does. */
struct pm_error *pm_job_merge(struct pm_job *job);

#endif
