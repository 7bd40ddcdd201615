/*
 * Chooses the CPU of a worker's threads, so that the target's threads can stay on theirs.
 *
 * The kernel wakes a thread on an idle CPU rather than on its own if that is busy, as it is while
 * the worker lets the thread go. There it finds caches and predictors cold, which in a virtual
 * machine can cost ten times what the burst did. So the worker steps aside first.
 */
#ifndef PM_RECORD_LOOK_AHEAD_AFFINITY_H
#define PM_RECORD_LOOK_AHEAD_AFFINITY_H

#include "base/macros.h"

#include <sched.h>
#include <stdatomic.h>

/** Any thread may use it. */
struct pm_affinity {
	int cpu;
	cpu_set_t others; /* that the recorder may use */
	_Atomic int aside_cpu;
	/* Where every CPU is busy, stepping aside is slow and not needed. */
	_Atomic int turns_to_skip;
	_Atomic int next_skip;
};

/** Asks that the calling thread get a CPU as soon as it wakes, as far as this user may. */
void pm_affinity_hurry(void);

void pm_affinity_init(struct pm_affinity *affinity, int cpu);
/**
 * Asks for the calling thread to run on the CPU and to get it at once. Any of this may be refused,
 * and then fewer ticks can be used. A sandbox inherits all of it.
 */
void pm_affinity_claim(const struct pm_affinity *affinity);
/** Moves the calling thread to another CPU. Returns how long that took, or 0 if it has stayed. */
uint64_t pm_affinity_step_aside(struct pm_affinity *affinity);
void pm_affinity_step_back(const struct pm_affinity *affinity);

#endif
