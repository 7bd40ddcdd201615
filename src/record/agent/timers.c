#include "record/agent/timers.h"

#include "base/hash.h"
#include "record/agent/session.h"
#include "record/agent/system.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/resource.h>

/* A perf event stops after so many, so that its signals cannot pile up while they are blocked. */
#define PERF_TICKS_AT_ONCE 256
#define SHORTEST_PERF_NS 50000
/* At low rates it stops sooner, to see whether the thread has begun to switch often. */
#define SLOW_PERF_TICKS_AT_ONCE 32
/* Between switches on average. It lets through a thread that wakes each millisecond. */
#define LEAST_NS_PER_SWITCH 700000
/* By then, differences in speed have spread the ticks over a thread's code. */
#define JIFFIES_IN_STEP 4

enum posix_timer { FOR_TICKS, FOR_KERNEL };
/* The low bits of a clock id, from the kernel's posix-timers_types.h. */
enum cpu_clock { USER_AND_KERNEL_JIFFIES = 0, USER_JIFFIES = 1, RUNNING_TIME = 2, OF_THREAD = 4 };

static enum cpu_clock clock_for(enum posix_timer which)
{
	if (which == FOR_KERNEL)
		return USER_AND_KERNEL_JIFFIES;
	/* On a busy machine, a thread that runs mostly between jiffies would lose their time. */
	return pm_session_has(PM_AGENT_COUNTS_KERNEL_TIME) ? RUNNING_TIME : USER_JIFFIES;
}

static struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / PM_NS_PER_SECOND), (long)(ns % PM_NS_PER_SECOND) };
}

static clockid_t clock_of(const struct pm_timers *timers, enum cpu_clock kind)
{
	return (clockid_t)(~(uint32_t)timers->tid << 3 | OF_THREAD | kind);
}

uint64_t pm_timers_running_ns(const struct pm_timers *timers)
{
	return pm_now_ns(clock_of(timers, RUNNING_TIME));
}

static bool start_posix(struct pm_timers *timers, enum posix_timer which, uint64_t first_ns,
			uint64_t interval_ns)
{
	clockid_t clock = clock_of(timers, clock_for(which));
	const struct sigevent event = { .sigev_value.sival_int = (int)which,
					.sigev_signo = PM_AGENT_TICK_SIGNAL,
					.sigev_notify = SIGEV_THREAD_ID,
					._sigev_un._tid = timers->tid };
	const struct itimerspec times = { timespec_of(interval_ns), timespec_of(first_ns) };
	int id = 0;
	if (PM_SYSCALL(timer_create, clock, &event, &id) != 0)
		return false;
	timers->posix_timers[which] = id + 1;
	return PM_SYSCALL(timer_settime, id, 0, &times) == 0;
}

static void stop_posix(struct pm_timers *timers, enum posix_timer which)
{
	if (timers->posix_timers[which])
		PM_SYSCALL(timer_delete, timers->posix_timers[which] - 1);
	timers->posix_timers[which] = 0;
}

static void stop_perf(struct pm_timers *timers)
{
	if (timers->perf_page)
		PM_SYSCALL(munmap, PM_MOVE(timers->perf_page), PM_PAGE_BYTES);
}

static bool may_use_perf(const struct pm_timers *timers)
{
	return !timers->lacks_perf && pm_session_has(PM_AGENT_MAY_USE_PERF_EVENTS);
}

/** The last of @count ticks has the code POLL_HUP. */
static bool start_perf(struct pm_timers *timers, uint64_t interval_ns, int count)
{
	if (!may_use_perf(timers))
		return false;
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = PERF_ATTR_SIZE_VER5,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = interval_ns,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.remove_on_exec = 1,
	};
	const struct f_owner_ex owner = { F_OWNER_TID, timers->tid };
	int fd = (int)PM_SYSCALL(perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd >= 0 && PM_SYSCALL(fcntl, fd, F_SETOWN_EX, &owner) == 0 &&
	    PM_SYSCALL(fcntl, fd, F_SETSIG, PM_AGENT_TICK_SIGNAL) == 0 &&
	    PM_SYSCALL(fcntl, fd, F_SETFL, O_ASYNC) == 0)
		timers->perf_page = pm_map_memory(PM_PAGE_BYTES, fd);
	timers->first_set_ns = pm_now_ns(CLOCK_THREAD_CPUTIME_ID);
	if (timers->perf_page && PM_SYSCALL(ioctl, fd, PERF_EVENT_IOC_REFRESH, count) != 0)
		stop_perf(timers);
	if (fd >= 0)
		PM_SYSCALL(close, fd);
	timers->lacks_perf = !timers->perf_page;
	return !timers->lacks_perf;
}

bool pm_timers_start(struct pm_timers *timers, bool is_exact)
{
	/*
	 * Every moment of a short process must have the same chance. Multiples of the golden ratio
	 * spread the first ticks of successive ones more evenly than random numbers would.
	 */
	uint64_t share = (uint32_t)timers->tid * UINT32_C(0x9e3779b9) >> 16;
	uint64_t interval_ns = pm_session.config.interval_ns;
	timers->first_ns = 1 + (interval_ns * share >> 16);
	timers->is_first_tick =
		is_exact && start_perf(timers, PM_MAX(timers->first_ns, SHORTEST_PERF_NS), 1);
	return timers->is_first_tick ||
	       start_posix(timers, FOR_TICKS, timers->first_ns, interval_ns);
}

void pm_timers_watch_kernel(struct pm_timers *timers)
{
	if (!timers->posix_timers[FOR_KERNEL] && pm_session_has(PM_AGENT_TICKS_IN_KERNEL))
		start_posix(timers, FOR_KERNEL, 1, pm_session.config.jiffy_ns / 2);
}

bool pm_tick_watches_kernel(const siginfo_t *tick)
{
	return tick->si_code == SI_TIMER && tick->si_value.sival_int == FOR_KERNEL;
}

/** Since the last call, which must be the thread's own too. */
static bool switches_seldom(struct pm_timers *timers)
{
	struct rusage usage = { 0 };
	PM_SYSCALL(getrusage, RUSAGE_THREAD, &usage);
	uint64_t switches = (uint64_t)(usage.ru_nvcsw + usage.ru_nivcsw);
	uint64_t now_ns = pm_now_ns(CLOCK_MONOTONIC);
	bool is_seldom = (switches - timers->switches) * LEAST_NS_PER_SWITCH <
			 now_ns - timers->counted_at_ns;
	timers->switches = switches;
	timers->counted_at_ns = now_ns;
	return is_seldom;
}

static bool start_exact_ticks(struct pm_timers *timers)
{
	const struct pm_agent_config *config = &pm_session.config;
	if (config->interval_ns < config->jiffy_ns)
		return start_perf(timers, config->interval_ns, PERF_TICKS_AT_ONCE);
	return may_use_perf(timers) && switches_seldom(timers) &&
	       start_perf(timers, config->interval_ns, SLOW_PERF_TICKS_AT_ONCE);
}

/**
 * An expiry that falls into the kernel gives no tick, and the event then repeats its first, short
 * period. To take that tick would favour the start of a program, so the next one due is awaited.
 */
static bool is_on_time(struct pm_timers *timers, uint64_t *out_wait_ns)
{
	uint64_t interval_ns = pm_session.config.interval_ns;
	uint64_t due_ns = PM_MAX(timers->first_ns, SHORTEST_PERF_NS);
	uint64_t passed_ns = pm_now_ns(CLOCK_THREAD_CPUTIME_ID) - timers->first_set_ns;
	uint64_t late_ns = passed_ns - PM_MIN(passed_ns, due_ns);
	bool is_missed = late_ns >= due_ns / 4 * 3 + SHORTEST_PERF_NS / 2;
	*out_wait_ns = is_missed ? interval_ns - late_ns % interval_ns : interval_ns;
	return !is_missed;
}

uint64_t pm_timers_take_tick(struct pm_timers *timers, const siginfo_t *tick)
{
	const struct pm_agent_config *config = &pm_session.config;
	if (tick->si_code == SI_TIMER) {
		if (start_exact_ticks(timers))
			stop_posix(timers, FOR_TICKS);
		return config->interval_ns * (1 + (uint64_t)tick->si_overrun);
	}
	if (tick->si_code != POLL_HUP || !timers->perf_page)
		return config->interval_ns;
	uint64_t wait_ns = config->interval_ns;
	bool counts = !timers->is_first_tick || is_on_time(timers, &wait_ns);
	stop_perf(timers);
	timers->first_ns = wait_ns;
	timers->is_first_tick = !counts && start_perf(timers, PM_MAX(wait_ns, SHORTEST_PERF_NS), 1);
	if (!timers->is_first_tick && !start_exact_ticks(timers)) {
		/* Half a jiffy either way, so that rounding to jiffies delays none on average. */
		uint64_t range_ns = PM_MIN(config->jiffy_ns, wait_ns);
		wait_ns += pm_hash_u64(timers->first_set_ns) % range_ns - range_ns / 2;
		start_posix(timers, FOR_TICKS, wait_ns, config->interval_ns);
	}
	return counts ? config->interval_ns : 0;
}

bool pm_timers_may_be_in_step(const struct pm_timers *timers)
{
	return !may_use_perf(timers) &&
	       pm_now_ns(CLOCK_THREAD_CPUTIME_ID) < JIFFIES_IN_STEP * pm_session.config.jiffy_ns;
}

void pm_timers_stop(struct pm_timers *timers)
{
	stop_perf(timers);
	stop_posix(timers, FOR_TICKS);
	stop_posix(timers, FOR_KERNEL);
}
