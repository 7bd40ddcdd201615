/* Starts a sandbox with exec, so that it has none of the recorder's memory or environment. */
#ifndef PM_RECORD_LOOK_AHEAD_SPAWN_H
#define PM_RECORD_LOOK_AHEAD_SPAWN_H

#include "base/error.h"

#include <sys/types.h>

/** @channel_fd is the memory of its channel. */
struct pm_error *pm_spawn_sandbox(int channel_fd, pid_t *out_pid);

#endif
