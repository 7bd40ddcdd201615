/* An output that is read and then replaced. Runs that overlap take turns, or counts would be lost.
 */
#ifndef PM_JOB_RUNNING_TOTAL_H
#define PM_JOB_RUNNING_TOTAL_H

#include "base/file.h"
#include "base/notes.h"

/**
 * Waits until no other run holds @path, if that is a file. Call it before the file is read, and
 * close *@out_lock, which may be -1, once it has been replaced.
 */
struct pm_error *pm_total_lock(const char *path, struct pm_notes *notes, int *out_lock);
/** The same for a total that is started where there is none, which two runs must not both do. */
struct pm_error *pm_total_lock_new(const char *path, struct pm_notes *notes, int *out_lock);

#endif
