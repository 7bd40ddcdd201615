/* CPU time spent in one function, whose name the tests look for among the samples. */
#ifndef WORK_H
#define WORK_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(3)))

/* Weak, so that it is neither inlined nor renamed. */
__attribute__((weak)) unsigned hot(unsigned rounds)
{
	volatile unsigned sum = 0;
	for (unsigned i = 0; i < rounds; i++)
		sum = i % 3 ? sum + i : sum / 2;
	return sum;
}

static inline long ms_on(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/*
 * Reads the CPU clock only when the time may be up. On a busy machine each reading can end the
 * thread's turn, and one that always leaves before the kernel's tick is never sampled by it.
 */
static inline int has_time_left(long end_ms, long *due_ms)
{
	if (ms_on(CLOCK_MONOTONIC) < *due_ms)
		return 1;
	long left_ms = end_ms - ms_on(CLOCK_THREAD_CPUTIME_ID);
	*due_ms = ms_on(CLOCK_MONOTONIC) + left_ms;
	return left_ms > 0;
}

#define FOR_MS(ms)                                                            \
	for (long end_ms = ms_on(CLOCK_THREAD_CPUTIME_ID) + (ms), due_ms = 0; \
	     has_time_left(end_ms, &due_ms);)

static inline void work(long ms)
{
	FOR_MS(ms)
	hot(100000);
}

#endif
