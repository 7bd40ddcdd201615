/*
 * What the workers of all CPUs know of the target: which threads may be stopped, and which ticks
 * each has missed. Its size is bounded. Any thread may use it.
 */
#ifndef PM_RECORD_LOOK_AHEAD_ROSTER_H
#define PM_RECORD_LOOK_AHEAD_ROSTER_H

#include "os/task.h"
#include "record/bursts/outbox.h"

/** Whether a thread may be stopped now. */
struct pm_clearance {
	bool is_left_to_agent;
	bool is_refused;
	enum pm_miss miss;  /* why */
	bool must_be_still; /* this holds only for as long as it has not run on */
};

/** The ticks of a thread that have had no burst, for which its next one stands too. */
struct pm_arrears {
	uint64_t ticks;
	uint64_t period;
	enum pm_miss miss; /* of the latest */
};

struct pm_roster;

/** Ticks that are given up are counted in @outbox, which is borrowed. */
struct pm_error *pm_roster_new(struct pm_outbox *outbox, bool always_stops, bool has_agents,
			       struct pm_roster **out);
/** Writes off what is left. */
void pm_roster_free(struct pm_roster *roster);

/** @stat is the thread's. It must be quick, or the thread gets the CPU back and runs on. */
struct pm_clearance pm_roster_clear(struct pm_roster *roster, pid_t pid, pid_t tid,
				    const struct pm_task_stat *stat);
/** @tid could not be traced. If that is for a debugger, its program is left alone from now on. */
void pm_roster_note_refusal(struct pm_roster *roster, pid_t pid, pid_t tid);
/** @tid is not left to its agent, until it calls exec. */
struct pm_error *pm_roster_adopt(struct pm_roster *roster, pid_t tid);

struct pm_arrears pm_roster_take_arrears(struct pm_roster *roster, pid_t tid);
void pm_roster_put_arrears(struct pm_roster *roster, pid_t tid, struct pm_arrears arrears);
/** Counts all arrears as missed ticks. */
void pm_roster_write_off(struct pm_roster *roster);

#endif
