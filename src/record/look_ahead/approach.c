#include "record/look_ahead/approach.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* A thread with this much user time for each unit in the kernel is hardly ever in a system call. */
#define COMPUTE_BOUND_RATIO 32

enum stat_field {
	STAT_NAME = 2,
	STAT_STATE = 3,
	STAT_USER_TIME = 14,
	STAT_KERNEL_TIME = 15,
	STAT_THREADS = 20,
	STAT_CPU = 39
};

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

struct pm_ticked_thread pm_ticked_thread_open(struct pm_ticks *ticks, const struct pm_tick *tick)
{
	return (struct pm_ticked_thread){ ticks, tick, open_thread_file(tick, "stat") };
}

/** @fields starts at the parenthesis that ends the second field, which is the name. */
static const char *stat_field(const char *fields, enum stat_field wanted)
{
	for (int field = STAT_NAME; field < (int)wanted && *fields; field++)
		fields = strchrnul(fields + 1, ' ');
	return *fields ? fields + 1 : fields;
}

static uint64_t stat_number(const char *fields, enum stat_field wanted)
{
	const char *digits = stat_field(fields, wanted);
	uint64_t number = 0;
	pm_text_scan_u64(&digits, 10, &number);
	return number;
}

static struct facts read_facts(const struct pm_ticked_thread *thread)
{
	char text[1024];
	ssize_t size = thread->stat_fd < 0 ? -1 : pread(thread->stat_fd, text, sizeof(text) - 1, 0);
	text[PM_MAX(size, 0)] = '\0';
	const char *fields = strrchr(text, ')');
	if (!fields)
		return (struct facts){ 0 };
	return (struct facts){
		.is_runnable = *stat_field(fields, STAT_STATE) == 'R',
		.is_compute_bound = stat_number(fields, STAT_KERNEL_TIME) * COMPUTE_BOUND_RATIO <
				    stat_number(fields, STAT_USER_TIME),
		.has_siblings = stat_number(fields, STAT_THREADS) > 1,
		.is_on_this_cpu =
			stat_number(fields, STAT_CPU) == (uint64_t)thread->ticks->ring->cpu,
	};
}

static bool may_have_children(const struct pm_tick *tick)
{
	PM_AUTO_CLOSE int fd = open_thread_file(tick, "children");
	char digit;
	return fd < 0 || read(fd, &digit, 1) != 0;
}

static bool is_still(const struct facts *facts, enum pm_tick_state state)
{
	return facts->is_runnable && facts->is_on_this_cpu && state == PM_TICK_PREEMPTED_AT_ONCE;
}

enum pm_approach pm_ticked_thread_approach(const struct pm_ticked_thread *thread, bool always_stops)
{
	const struct pm_tick *tick = thread->tick;
	const struct facts facts = read_facts(thread);
	bool must_not_stop = facts.has_siblings && !always_stops &&
			     (tick->tid == tick->pid || may_have_children(tick));
	/* Read last, as the thread may have had the CPU while /proc was being read. */
	enum pm_tick_state state = pm_ticks_state(thread->ticks, tick);
	if (is_still(&facts, state))
		return must_not_stop ? PM_APPROACH_GLANCE : PM_APPROACH_HOLD;
	if (!facts.is_runnable || state == PM_TICK_BLOCKED)
		return PM_APPROACH_MAY_BE_IN_KERNEL;
	if (must_not_stop)
		return PM_APPROACH_TOO_LATE_TO_GLANCE;
	/* The small risk is taken only where there would otherwise be few samples. */
	return facts.is_compute_bound && !pm_ticks_are_prompt(thread->ticks) ?
		       PM_APPROACH_HOLD :
		       PM_APPROACH_MAY_BE_IN_KERNEL;
}

bool pm_ticked_thread_is_still(const struct pm_ticked_thread *thread)
{
	const struct facts facts = read_facts(thread);
	return is_still(&facts, pm_ticks_state(thread->ticks, thread->tick));
}

void pm_ticked_thread_fini(struct pm_ticked_thread *thread)
{
	pm_file_close(&thread->stat_fd);
}
