/*
 * A ptrace stop can cut a system call short. This restarts or completes the call, so that the
 * target does not notice. These are the only writes to a target's registers.
 */
#ifndef PM_RECORD_LOOK_AHEAD_SYSCALL_RESTART_H
#define PM_RECORD_LOOK_AHEAD_SYSCALL_RESTART_H

#include "record/look_ahead/tracee.h"

struct user_regs_struct;

/** @tracee has stopped, with @registers, on its way out of a call. It is left stopped, or ended. */
void pm_syscall_restart(struct pm_tracee *tracee, const struct user_regs_struct *registers);

#endif
