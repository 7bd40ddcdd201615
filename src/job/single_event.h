/* For outputs that have room for one count for each stack. */
#ifndef PM_JOB_SINGLE_EVENT_H
#define PM_JOB_SINGLE_EVENT_H

#include "job/load.h"

/** The profile's main event. Unlike events are never added, so a note names those left out. */
uint32_t pm_job_single_event(const struct pm_job *job, const struct pm_stack_profile *profile);

#endif
