/* Inputs that stand for other inputs: folders of files, and @LIST files. */
#ifndef PM_JOB_INPUT_LIST_H
#define PM_JOB_INPUT_LIST_H

#include "job/settings.h"

/** Replaces each folder that is no recording with the files below it, and each @LIST with its
 * lines. */
struct pm_error *pm_settings_expand_inputs(struct pm_settings *settings);

#endif
