#include "record/look_ahead/affinity.h"

#include "os/clock.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define HIGHEST_PRIORITY (-20)
#define SLICE_NS 400000 /* short enough to preempt, long enough to stop a thread in */
/* Longer than an idle CPU takes to wake, and shorter than another thread's turn on a busy one. */
#define SLOW_STEP_NS 700000
#define MOST_SKIPPED_TURNS 255

/** The first version of the kernel's struct sched_attr, which older C libraries lack. */
struct scheduling {
	uint32_t size;
	uint32_t policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t slice_ns;
	uint64_t deadline_ns;
	uint64_t period_ns;
};

/** -1 when there is none. */
static int other_cpu_after(const struct pm_affinity *affinity, int cpu)
{
	for (int step = 1; step <= CPU_SETSIZE; step++) {
		int other = (cpu + step) % CPU_SETSIZE;
		if (CPU_ISSET(other, &affinity->others))
			return other;
	}
	return -1;
}

void pm_affinity_init(struct pm_affinity *affinity, int cpu)
{
	*affinity = (struct pm_affinity){ .cpu = cpu };
	sched_getaffinity(0, sizeof(affinity->others), &affinity->others);
	CPU_CLR(cpu, &affinity->others);
	affinity->aside_cpu = other_cpu_after(affinity, cpu);
}

static bool move_to(int cpu)
{
	cpu_set_t only;
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	return sched_setaffinity(0, sizeof(only), &only) == 0;
}

void pm_affinity_hurry(void)
{
	setpriority(PRIO_PROCESS, 0, HIGHEST_PRIORITY);
	struct scheduling scheduling = { .size = sizeof(scheduling),
					 .policy = SCHED_OTHER,
					 .nice = getpriority(PRIO_PROCESS, 0),
					 .slice_ns = SLICE_NS };
	syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

void pm_affinity_claim(const struct pm_affinity *affinity)
{
	move_to(affinity->cpu);
	pm_affinity_hurry();
}

uint64_t pm_affinity_step_aside(struct pm_affinity *affinity)
{
	int cpu = affinity->aside_cpu;
	if (cpu < 0)
		return 0;
	if (affinity->turns_to_skip > 0) {
		affinity->turns_to_skip--;
		return 0;
	}
	uint64_t start_ns = pm_clock_ns(CLOCK_MONOTONIC);
	bool has_moved = move_to(cpu);
	uint64_t took_ns = pm_clock_ns(CLOCK_MONOTONIC) - start_ns;
	int skip = affinity->next_skip;
	if (has_moved && took_ns < SLOW_STEP_NS) {
		affinity->next_skip = skip / 2;
	} else {
		affinity->aside_cpu = other_cpu_after(affinity, cpu);
		affinity->turns_to_skip = skip;
		affinity->next_skip = PM_MIN(4 * skip + 3, MOST_SKIPPED_TURNS);
	}
	return has_moved ? PM_MAX(took_ns, 1) : 0;
}

void pm_affinity_step_back(const struct pm_affinity *affinity)
{
	move_to(affinity->cpu);
}
