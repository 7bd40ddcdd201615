/* Strips a new process of all that it could do harm with. */
#ifndef PM_RECORD_LOOK_AHEAD_CONFINE_H
#define PM_RECORD_LOOK_AHEAD_CONFINE_H

#include "base/macros.h"

#include <sys/types.h>

/**
 * Closes every file, gives up root and all capabilities, and ties the process's life to the thread
 * of @parent that started it. From then on, any system call but to wait on or wake a futex, to
 * return from a signal or to exit kills it. False if any of that fails.
 */
bool pm_confine(pid_t parent);

#endif
