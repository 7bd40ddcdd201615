/* A file that is missing gets a note when it is looked for, but one that is stripped does not. */
#ifndef PM_PIPELINE_STRIPPED_FILES_H
#define PM_PIPELINE_STRIPPED_FILES_H

#include "object/binaries.h"
#include "profile/stacks.h"

/** Whether a package is likely to have installed @path, so that its user cannot build it again. */
bool pm_path_is_distributions(const char *path);

/** Notes the files that are there, but have no name for a notable share of the samples. */
struct pm_error *pm_note_stripped_files(const struct pm_stack_profile *profile,
					struct pm_binaries *binaries, struct pm_notes *notes,
					unsigned jobs);

#endif
