#include "base/parallel.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/prctl.h>

/* One thread orders the input, and cannot feed many more workers than this. */
#define MAX_DEFAULT_JOBS 16

#define TRIES_BEFORE_SLEEP 256
#define PAUSES_PER_TRY 16

struct loop {
	pm_parallel_task *task;
	void *context;
	size_t count;
	atomic_size_t next;
	atomic_bool failed;
};

struct runner {
	struct loop *loop;
	unsigned worker;
	pthread_t thread;
	struct pm_error *error;
	size_t failed_index;
};

unsigned pm_parallel_default_jobs(void)
{
	cpu_set_t allowed;
	if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
		return MAX_DEFAULT_JOBS; /* more processors than the set holds */
	return (unsigned)PM_MIN(CPU_COUNT(&allowed), MAX_DEFAULT_JOBS);
}

void pm_parallel_lock(pthread_mutex_t *lock)
{
	for (unsigned tries = 0; tries < TRIES_BEFORE_SLEEP; tries++) {
		if (pthread_mutex_trylock(lock) == 0)
			return;
		for (unsigned i = 0; i < PAUSES_PER_TRY; i++) {
#if defined(__x86_64__) || defined(__i386__)
			__builtin_ia32_pause();
#else
			__asm__ volatile("");
#endif
		}
	}
	pthread_mutex_lock(lock);
}

static bool start_on(const cpu_set_t *processors, pthread_t *out, void *(*function)(void *),
		     void *argument)
{
	pthread_attr_t attributes;
	if (pthread_attr_init(&attributes) != 0)
		return false;
	bool has_started =
		pthread_attr_setaffinity_np(&attributes, sizeof(*processors), processors) == 0 &&
		pthread_create(out, &attributes, function, argument) == 0;
	pthread_attr_destroy(&attributes);
	return has_started;
}

bool pm_parallel_start(pthread_t *out, void *(*function)(void *), void *argument)
{
	cpu_set_t allowed;
	int here = sched_getcpu();
	/* A filter of system calls may kill whoever sets an affinity, as systemd's can. */
	bool is_filtered = prctl(PR_GET_SECCOMP) > 0;
	if (!is_filtered && here >= 0 && sched_getaffinity(0, sizeof(allowed), &allowed) == 0) {
		cpu_set_t others = allowed;
		CPU_CLR((size_t)here, &others);
		if (CPU_COUNT(&others) && start_on(&others, out, function, argument)) {
			(void)pthread_setaffinity_np(*out, sizeof(allowed), &allowed);
			return true;
		}
	}
	return pthread_create(out, NULL, function, argument) == 0;
}

static void *run_tasks(void *argument)
{
	struct runner *runner = argument;
	struct loop *loop = runner->loop;
	while (!atomic_load(&loop->failed)) {
		size_t index = atomic_fetch_add(&loop->next, 1);
		if (index >= loop->count)
			break;
		runner->error = loop->task(loop->context, index, runner->worker);
		if (runner->error) {
			runner->failed_index = index;
			atomic_store(&loop->failed, true);
		}
	}
	return NULL;
}

struct pm_error *pm_parallel_for(unsigned jobs, size_t count, pm_parallel_task *task, void *context)
{
	struct loop loop = { .task = task, .context = context, .count = count };
	struct runner runners[PM_MAX_JOBS];
	runners[0] = (struct runner){ .loop = &loop };
	unsigned started = 1;
	/* A thread that cannot start only makes the loop slower. */
	for (; started < jobs && started < count && started < PM_MAX_JOBS; started++) {
		runners[started] = (struct runner){ .loop = &loop, .worker = started };
		if (!pm_parallel_start(&runners[started].thread, run_tasks, &runners[started]))
			break;
	}
	run_tasks(&runners[0]);
	struct runner *first = &runners[0];
	for (unsigned i = 1; i < started; i++) {
		struct runner *other = &runners[i];
		pthread_join(other->thread, NULL);
		if (other->error && (!first->error || other->failed_index < first->failed_index)) {
			pm_error_free(first->error);
			first = other;
		} else {
			pm_error_free(other->error);
		}
	}
	return first->error;
}

struct ranges {
	pm_parallel_range_task *task;
	void *context;
	size_t count;
	size_t size;
};

static struct pm_error *run_range(void *context, size_t index, unsigned worker PM_UNUSED)
{
	const struct ranges *ranges = context;
	size_t start = index * ranges->size;
	return ranges->task(ranges->context, start, PM_MIN(start + ranges->size, ranges->count));
}

struct pm_error *pm_parallel_for_ranges(unsigned jobs, size_t count, size_t range_size,
					pm_parallel_range_task *task, void *context)
{
	struct ranges ranges = { task, context, count, range_size };
	return pm_parallel_for(jobs, (count + range_size - 1) / range_size, run_range, &ranges);
}
