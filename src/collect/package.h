/* Turns the folder that a session filled into NAME.trace.zip, and says what each source gave. */
#ifndef PM_COLLECT_PACKAGE_H
#define PM_COLLECT_PACKAGE_H

#include "pipeline/pipeline.h"

/**
 * Writes and commits @output, which @path names. The summary goes to @notes, also when there was no
 * data, which is the one error with the code PM_EEMPTY.
 */
struct pm_error *pm_package(const char *directory, const char *path, struct pm_output *output,
			    bool copies_files, struct pm_notes *notes);

#endif
