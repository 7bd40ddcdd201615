/*
 * Why the kernel refuses something, and what this user can do about it here. That depends on who
 * asks: root needs no sudo, and in a container it lacks capabilities and cannot change a setting.
 */
#ifndef PM_RECORD_EVENTS_REMEDIES_H
#define PM_RECORD_EVENTS_REMEDIES_H

#include "record/events/kernel.h"

/** The highest kernel.perf_event_paranoid at which anyone may record this. */
enum pm_paranoia {
	PM_ALLOWS_TRACEPOINTS = -1,
	PM_ALLOWS_ALL_PROCESSES,
	PM_ALLOWS_KERNEL,
	PM_ALLOWS_USER_SPACE,
};

/** Whether this process has the capability that lifts kernel.perf_event_paranoid. */
bool pm_remedy_is_privileged(void);
bool pm_remedy_has_capability(unsigned capability);

/* The message of each error is the remedy. */

struct pm_error *pm_remedy_for_paranoia(enum pm_paranoia level);
struct pm_error *pm_remedy_for_kernel_names(void);
struct pm_error *pm_remedy_for_tracefs(void);
/** @highest_scope is what kernel.yama.ptrace_scope would have to be. */
struct pm_error *pm_remedy_for_ptrace(int highest_scope);
/** NULL on a processor that look-ahead supports. */
struct pm_error *pm_remedy_for_look_ahead(void);

/** The cause and the remedy where perf_event_open(2) gave @number for @attr on @tid. */
struct pm_error *pm_remedy_for_event(const struct perf_event_attr *attr, pid_t tid, int number);

#endif
