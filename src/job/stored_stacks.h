/* Applying a job's settings to stacks that were counted earlier and read from a file. */
#ifndef PM_JOB_STORED_STACKS_H
#define PM_JOB_STORED_STACKS_H

#include "job/input_kind.h"

/** Whether the settings leave any stack, frame or label out. If not, a file can be added as it is.
 */
bool pm_job_narrows_stacks(const struct pm_job *job);

/**
 * Adds load->weight times @part to load->stacks, as far as the filters, --labels and --no-kernel
 * take it. A filter that @part has no labels for is an error, and so is --time.
 */
struct pm_error *pm_job_add_stored_stacks(const struct pm_job *job, struct pm_load *load,
					  const struct pm_stack_profile *part);

/** Warns of each key of --labels that is on no stack, whether stored or just counted. */
struct pm_error *pm_job_note_absent_labels(const struct pm_job *job,
					   const struct pm_stack_profile *profile);

#endif
