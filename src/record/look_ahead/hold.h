/*
 * Holds a thread still for a moment, through ptrace. Nothing stays attached between holds, and the
 * kernel lets the thread go if the recorder dies. The calling thread must have no other tracee.
 */
#ifndef PM_RECORD_LOOK_AHEAD_HOLD_H
#define PM_RECORD_LOOK_AHEAD_HOLD_H

#include "record/look_ahead/channel.h"
#include "record/look_ahead/tracee.h"

enum pm_hold_outcome {
	PM_HOLD_HELD,
	PM_HOLD_MISSED,	   /* it has ended, or stopped for a signal, or is in a system call */
	PM_HOLD_FORBIDDEN, /* another debugger has it, or it is not ours to trace */
	PM_HOLD_NOT_64_BIT,
};

/** Whether @tid may be traced, and its memory read. True when it has ended. */
bool pm_hold_is_permitted(pid_t tid);
/** Only after PM_HOLD_HELD is the thread still held, and @out written. */
enum pm_hold_outcome pm_hold_begin(struct pm_tracee *tracee, pid_t tid,
				   struct pm_thread_state *out);
/** False when the thread was killed meanwhile. */
bool pm_hold_end(struct pm_tracee *tracee);

#endif
