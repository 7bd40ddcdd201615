/* Follows the user time of the recorded processes, to tell how much of it the samples cover. */
#ifndef PM_RECORD_BURSTS_USER_TIME_H
#define PM_RECORD_BURSTS_USER_TIME_H

#include "os/kernel.h"

/** All zeros follows nothing. */
struct pm_user_time {
	PM_VECTOR(struct pm_timed_process {
		pid_t pid;
		bool counts_children; /* those that it has waited for */
		uint64_t user_ns;
	}) processes;
};

struct pm_error *pm_user_time_follow(struct pm_user_time *time, pid_t pid, bool counts_children);
/** What they have used since the last call. */
uint64_t pm_user_time_take(struct pm_user_time *time);
void pm_user_time_fini(struct pm_user_time *time);

#endif
