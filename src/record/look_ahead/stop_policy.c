#include "record/look_ahead/stop_policy.h"

#include "base/file.h"
#include "base/text.h"
#include "os/task.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* A thread with this much user time for each unit in the kernel is hardly ever in a system call. */
#define COMPUTE_BOUND_RATIO 32
/* A wake-up that preempts counts as no wait at all. The scheduler's shortest timer is 10 us. */
#define NO_WAIT_NS 2000

struct facts {
	bool is_runnable;
	bool is_compute_bound;
	bool has_siblings;
	bool is_on_this_cpu;
};

static int open_thread_file(const struct pm_tick *tick, const char *name)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", tick->pid, tick->tid, name);
	return open(path, O_RDONLY | O_CLOEXEC);
}

static struct pm_schedstat read_schedstat(int schedstat_fd)
{
	char text[64];
	ssize_t size = schedstat_fd < 0 ? 0 : pread(schedstat_fd, text, sizeof(text) - 1, 0);
	text[PM_MAX(size, 0)] = '\0';
	uint64_t numbers[3] = { 0 }; /* time run, time waited, turns */
	const char *rest = text;
	for (size_t i = 0; i < PM_COUNTOF(numbers) && pm_text_scan_u64(&rest, 10, &numbers[i]); i++)
		rest += *rest == ' ';
	return (struct pm_schedstat){ .count = numbers[2], .waited_ns = numbers[1] };
}

struct pm_sleeper pm_sleeper_open(void)
{
	return (struct pm_sleeper){ open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC) };
}

void pm_sleeper_prepare(struct pm_sleeper *sleeper)
{
	sleeper->before_sleep = read_schedstat(sleeper->schedstat_fd);
	sleeper->is_fresh = true;
}

void pm_sleeper_fini(struct pm_sleeper *sleeper)
{
	pm_file_close(&sleeper->schedstat_fd);
}

/**
 * Whether it got the CPU the moment that it was woken, and has kept it. The times of a tick and a
 * switch cannot tell that from a thread that ran on for a few microseconds.
 */
static bool has_preempted(const struct pm_sleeper *sleeper)
{
	const struct pm_schedstat *before = &sleeper->before_sleep;
	const struct pm_schedstat now = read_schedstat(sleeper->schedstat_fd);
	return !now.count || (sleeper->is_fresh && now.count == before->count + 1 &&
			      now.waited_ns - before->waited_ns <= NO_WAIT_NS);
}

struct pm_ticked_thread pm_ticked_thread_open(struct pm_ticks *ticks, const struct pm_tick *tick,
					      const struct pm_sleeper *sleeper)
{
	struct pm_ticked_thread thread = { .ticks = ticks, .tick = tick };
	thread.schedstat_fd = open_thread_file(tick, "schedstat");
	thread.timeslices = read_schedstat(thread.schedstat_fd).count;
	thread.was_displaced = has_preempted(sleeper);
	thread.stat_fd = open_thread_file(tick, "stat");
	return thread;
}

static struct facts read_facts(const struct pm_ticked_thread *thread)
{
	const struct pm_task_stat stat = pm_task_stat_read(thread->stat_fd);
	return (struct facts){
		.is_runnable = stat.state == 'R',
		.is_compute_bound = stat.kernel_ticks * COMPUTE_BOUND_RATIO < stat.user_ticks,
		.has_siblings = stat.thread_count > 1,
		.is_on_this_cpu = stat.state && stat.cpu == (uint64_t)thread->ticks->ring->cpu,
	};
}

static bool may_have_children(const struct pm_tick *tick)
{
	PM_AUTO_CLOSE int fd = open_thread_file(tick, "children");
	char digit;
	return fd < 0 || read(fd, &digit, 1) != 0;
}

static bool has_not_run_since(const struct pm_ticked_thread *thread)
{
	return read_schedstat(thread->schedstat_fd).count == thread->timeslices;
}

static bool seems_still(const struct facts *facts, enum pm_tick_state state)
{
	return facts->is_runnable && facts->is_on_this_cpu && state == PM_TICK_PREEMPTED_AT_ONCE;
}

enum pm_stop_policy pm_ticked_thread_policy(const struct pm_ticked_thread *thread,
					    bool always_stops)
{
	const struct pm_tick *tick = thread->tick;
	const struct facts facts = read_facts(thread);
	bool must_not_stop = facts.has_siblings && !always_stops &&
			     (tick->tid == tick->pid || may_have_children(tick));
	/* These come last, as the thread may have had a CPU while the rest was being read. */
	enum pm_tick_state state = pm_ticks_state(thread->ticks, tick);
	bool is_still =
		thread->was_displaced && seems_still(&facts, state) && has_not_run_since(thread);
	bool is_exception = pm_ticks_are_prompt(thread->ticks, !is_still);
	if (is_still)
		return must_not_stop ? PM_POLICY_NONSTOP : PM_POLICY_HOLD;
	if (!facts.is_runnable || state == PM_TICK_BLOCKED)
		return PM_POLICY_MAY_BE_IN_KERNEL;
	if (must_not_stop)
		return PM_POLICY_TOO_LATE_FOR_NONSTOP;
	/* The small risk is taken only where there would otherwise be few samples. */
	return facts.is_compute_bound && !is_exception ? PM_POLICY_HOLD :
							 PM_POLICY_MAY_BE_IN_KERNEL;
}

bool pm_ticked_thread_is_still(const struct pm_ticked_thread *thread)
{
	if (thread->timeslices)
		return has_not_run_since(thread);
	const struct facts facts = read_facts(thread);
	return seems_still(&facts, pm_ticks_state(thread->ticks, thread->tick));
}

void pm_ticked_thread_fini(struct pm_ticked_thread *thread)
{
	pm_file_close(&thread->stat_fd);
	pm_file_close(&thread->schedstat_fd);
}
