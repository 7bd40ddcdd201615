#include "record/events/kernel.h"

#include "base/file.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int pm_kernel_open_event(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
	return pm_kernel_open_member(attr, tid, cpu, -1, 0);
}

int pm_kernel_open_member(const struct perf_event_attr *attr, pid_t tid, int cpu, int leader_fd,
			  unsigned long flags)
{
	/* The kernel writes its own size into an attr that it finds too big. */
	struct perf_event_attr copy = *attr;
	for (;;) {
		int fd = (int)syscall(SYS_perf_event_open, &copy, tid, cpu, leader_fd,
				      flags | PERF_FLAG_FD_CLOEXEC);
		if (fd >= 0 || errno != EMFILE || !pm_kernel_raise_descriptor_limit())
			return fd;
	}
}

int pm_kernel_try_event(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
	PM_AUTO_CLOSE int fd = pm_kernel_open_event(attr, tid, cpu);
	return fd < 0 ? errno : 0;
}

struct perf_event_attr pm_kernel_idle_event(void)
{
	return (struct perf_event_attr){ .size = PM_RECORDED_ATTR_SIZE,
					 .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_DUMMY,
					 .disabled = 1,
					 .exclude_kernel = 1 };
}

bool pm_kernel_filters_events(void)
{
	/* The kernel answers an unknown flag with EINVAL, before it looks at who asks. */
	const unsigned long unknown_flag = 1UL << 31;
	const struct perf_event_attr idle = pm_kernel_idle_event();
	PM_AUTO_CLOSE int fd = pm_kernel_open_member(&idle, 0, -1, -1, unknown_flag);
	if (fd >= 0)
		return false;
	return pm_kernel_is_refusal(errno) ||
	       (errno == ENOSYS && access(PM_PARANOID_PATH, F_OK) == 0);
}

uint64_t pm_kernel_jiffy_ns(void)
{
	struct timespec resolution = { .tv_nsec = PM_NS_PER_SECOND / 100 };
	clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
	return (uint64_t)PM_MAX(resolution.tv_nsec, 1);
}
