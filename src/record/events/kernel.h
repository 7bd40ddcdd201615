/* Opens perf events, and finds out what the running kernel allows. */
#ifndef PM_RECORD_EVENTS_KERNEL_H
#define PM_RECORD_EVENTS_KERNEL_H

#include "os/kernel.h"

#include <errno.h>
#include <linux/perf_event.h>

#define PM_PARANOID_PATH "/proc/sys/kernel/perf_event_paranoid"
#define PM_MAX_SAMPLE_RATE_PATH "/proc/sys/kernel/perf_event_max_sample_rate"
/* The oldest attr that has every field we set, so that old readers take the file. */
#define PM_RECORDED_ATTR_SIZE PERF_ATTR_SIZE_VER5

/** perf_event_open(2), closed on exec. Out of descriptors, it raises the soft limit once. */
int pm_kernel_open_event(const struct perf_event_attr *attr, pid_t tid, int cpu);
/** The same, in the group of @leader_fd unless that is -1, and with PERF_FLAG_ values. */
int pm_kernel_open_member(const struct perf_event_attr *attr, pid_t tid, int cpu, int leader_fd,
			  unsigned long flags);
/** 0 when the event can be opened, else the error number. */
int pm_kernel_try_event(const struct perf_event_attr *attr, pid_t tid, int cpu);
/** An event that is switched off, would count nothing, and takes the least permission. */
struct perf_event_attr pm_kernel_idle_event(void);
/** The time between the ticks of the kernel's own clock. */
uint64_t pm_kernel_jiffy_ns(void);
/** Whether a seccomp filter keeps perf_event_open(2) from reaching the kernel. */
bool pm_kernel_filters_events(void);

static inline bool pm_kernel_is_refusal(int number)
{
	return number == EACCES || number == EPERM;
}

static inline bool pm_attr_is_timer(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;
}

/** The time between the samples of a timer. */
static inline uint64_t pm_attr_interval_ns(const struct perf_event_attr *attr)
{
	return attr->freq ? PM_NS_PER_SECOND / attr->sample_freq : attr->sample_period;
}

#endif
