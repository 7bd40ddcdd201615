/* What becomes of a file that has the name which a new recording or trace.zip is to get. */
#ifndef PM_RECORD_OLD_OUTPUT_H
#define PM_RECORD_OLD_OUTPUT_H

#include "base/notes.h"

/* How files of each kind start. */
#define PM_RECORDING_MAGIC "PERFILE2"
#define PM_ZIP_MAGIC "PK\3\4"

/** Fails if @path is a program, or a file that @command (which may be NULL) is given. */
struct pm_error *pm_old_output_check(const char *path, char *const *command);

/** Whether @path is a finished recording of ours with neither samples nor thread switches. */
bool pm_old_output_is_empty_recording(const char *path);

/**
 * Renames a regular file at @path, unless it is empty, to PATH.old. That replaces only a file which
 * starts with @magic; where another has the name, it is PATH.old2, and so on.
 */
struct pm_error *pm_old_output_keep(const char *path, const char *magic, struct pm_notes *notes);

#endif
