/*
 * A signal to a process is addressed to one of its threads: the main one, or for SIGCHLD the
 * parent of the child. While that one is traced, the kernel wakes a sibling instead, even for a
 * signal that the process ignores. Most calls then start again unseen, but a few fail with EINTR.
 */
#ifndef PM_RECORD_LOOK_AHEAD_SIBLINGS_H
#define PM_RECORD_LOOK_AHEAD_SIBLINGS_H

#include "base/macros.h"

#include <sys/types.h>

/** True also where the kernel does not tell. */
bool pm_thread_may_have_children(pid_t pid, pid_t tid);
/** Whether another thread of @pid is in such a call now, and could get a signal meant for @tid. */
bool pm_sibling_is_exposed(pid_t pid, pid_t tid);

#endif
