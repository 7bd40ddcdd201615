/*
 * Once a recording is written, copies the files that are needed to name its samples to the build-id
 * cache: binaries, debug files, kallsyms and JIT maps. A rebuild then loses no names.
 */
#ifndef PM_RECORD_CACHE_FILL_H
#define PM_RECORD_CACHE_FILL_H

#include "record/cache/held_files.h"
#include "record/events/options.h"

/**
 * @recording_fd is -1 for a pipe, which cannot be read again to see which files were sampled. A
 * failure is no error, since the recording is whole: it becomes a note.
 */
void pm_cache_fill(struct pm_held_files *files, int recording_fd,
		   const struct pm_recorder_options *options);

#endif
