/*
 * Holds a thread still for a moment, through ptrace. Nothing stays attached between holds, and the
 * kernel lets the thread go if the recorder dies. The calling thread must have no other tracee.
 */
#ifndef PM_RECORD_LOOK_AHEAD_HOLD_H
#define PM_RECORD_LOOK_AHEAD_HOLD_H

#include "record/look_ahead/channel.h"
#include "record/look_ahead/tracee.h"

#include <time.h>

/** From the stop, until a thread is let go with or without its burst. */
#define PM_LONGEST_HOLD_NS 100000000L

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

/**
 * A recorder that was stopped during a hold, as by Ctrl-Z, would keep the thread stopped too. A
 * *reveille* is a timer that sends it SIGCONT then.
 */
struct pm_reveille {
	timer_t timer;
	bool exists;
};

/** For the calling thread, which must block SIGCONT. */
struct pm_reveille pm_reveille_open(void);
/** Sets it for later than any hold should end, or clears it. */
void pm_reveille_set(const struct pm_reveille *reveille, bool is_on);
void pm_reveille_fini(struct pm_reveille *reveille);

#endif
