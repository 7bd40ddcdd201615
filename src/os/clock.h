/* The system's clocks, as plain numbers. All of these are safe in a signal handler but the last. */
#ifndef PM_OS_CLOCK_H
#define PM_OS_CLOCK_H

#include "base/macros.h"

#include <time.h>

/** 0 when the kernel has no such clock. */
static inline uint64_t pm_clock_ns(clockid_t clock)
{
	struct timespec now = { 0 };
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * PM_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t pm_monotonic_ms(void)
{
	return pm_clock_ns(CLOCK_MONOTONIC) / PM_NS_PER_MS;
}

/** The seconds since the machine was booted, including those for which it was suspended. */
static inline int64_t pm_clock_uptime_s(void)
{
	return (int64_t)(pm_clock_ns(CLOCK_BOOTTIME) / PM_NS_PER_SECOND);
}

/** When the machine was booted, on the wall clock. It may be off by a second. */
static inline int64_t pm_clock_booted_at_s(void)
{
	return time(NULL) - pm_clock_uptime_s();
}

/** The CPU time that the process @pid has used, or 0 when it is gone. */
static inline uint64_t pm_clock_cpu_time_ns(pid_t pid)
{
	clockid_t clock;
	return clock_getcpuclockid(pid, &clock) == 0 ? pm_clock_ns(clock) : 0;
}

#endif
