/* Undoes what a stop did to a system call. These are the only writes to a target's registers. */
#ifndef PM_RECORD_LOOK_AHEAD_SYSCALL_RESTART_H
#define PM_RECORD_LOOK_AHEAD_SYSCALL_RESTART_H

#include "record/look_ahead/tracee.h"

struct user_regs_struct;

/** @tracee has stopped, with @registers, on its way out of a call. It is left stopped, or ended. */
void pm_repair_system_call(struct pm_tracee *tracee, const struct user_regs_struct *registers);

#endif
