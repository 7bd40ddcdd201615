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

static inline long used_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define FOR_MS(ms) for (long end_ms = used_ms() + (ms); used_ms() < end_ms;)

static inline void work(long ms)
{
	FOR_MS(ms)
	hot(100000);
}

#endif
