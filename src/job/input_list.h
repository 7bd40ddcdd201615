/* Inputs that stand for other inputs: weighted ones, folders of files, and @LIST files. */
#ifndef PM_JOB_INPUT_LIST_H
#define PM_JOB_INPUT_LIST_H

#include "job/job.h"

/**
 * Adds the "weighted-input" settings to the job's inputs. Then replaces each folder that is no
 * recording with the files below it, and each @LIST with the paths on its lines.
 */
struct pm_error *pm_job_expand_inputs(struct pm_job *job);

#endif
