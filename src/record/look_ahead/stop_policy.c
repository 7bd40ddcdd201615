#include "record/look_ahead/stop_policy.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* A thread with this much user time for each unit in the kernel is hardly ever in a system call. */
#define COMPUTE_BOUND_RATIO 32

static int open_thread_file(const struct pm_tick *tick, const char *name)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", tick->pid, tick->tid, name);
	return open(path, O_RDONLY | O_CLOEXEC);
}

static uint64_t count_timeslices(int schedstat_fd)
{
	char text[64];
	ssize_t size = schedstat_fd < 0 ? 0 : pread(schedstat_fd, text, sizeof(text) - 1, 0);
	text[PM_MAX(size, 0)] = '\0';
	uint64_t numbers[3] = { 0 }; /* time run, time waited, turns */
	const char *rest = text;
	for (size_t i = 0; i < PM_COUNTOF(numbers) && pm_text_scan_u64(&rest, 10, &numbers[i]); i++)
		rest += *rest == ' ';
	return numbers[2];
}

struct pm_ticked_thread pm_ticked_thread_open(struct pm_ticks *ticks, const struct pm_tick *tick)
{
	struct pm_ticked_thread thread = { .ticks = ticks, .tick = tick };
	thread.schedstat_fd = open_thread_file(tick, "schedstat");
	thread.timeslices = count_timeslices(thread.schedstat_fd);
	PM_AUTO_CLOSE int stat_fd = open_thread_file(tick, "stat");
	thread.stat = pm_task_stat_read(stat_fd);
	return thread;
}

enum pm_whereabouts pm_ticked_thread_locate(const struct pm_ticked_thread *thread)
{
	const struct pm_task_stat *stat = &thread->stat;
	enum pm_tick_state state = pm_ticks_state(thread->ticks, thread->tick);
	bool is_still = stat->state == 'R' && stat->cpu == (uint64_t)thread->ticks->ring->cpu &&
			state == PM_TICK_PREEMPTED_AT_ONCE &&
			count_timeslices(thread->schedstat_fd) == thread->timeslices;
	bool is_exception = pm_ticks_are_prompt(thread->ticks, !is_still);
	if (is_still)
		return PM_STILL_AT_ITS_TICK;
	/* The small risk is taken only where there would otherwise be few samples. */
	bool is_compute_bound = stat->kernel_ticks * COMPUTE_BOUND_RATIO < stat->user_ticks;
	return stat->state == 'R' && state != PM_TICK_BLOCKED && is_compute_bound && !is_exception ?
		       PM_LIKELY_IN_USER_CODE :
		       PM_MAYBE_IN_KERNEL;
}

void pm_ticked_thread_fini(struct pm_ticked_thread *thread)
{
	pm_file_close(&thread->schedstat_fd);
}
