/* The programs here say "ready", and then answer each line of input with "done". */
#include <stdio.h>
#include <string.h>
#include <time.h>

static inline const char *next_command(void)
{
	static char line[64];
	puts(*line ? "done" : "ready");
	fflush(stdout);
	return fgets(line, sizeof(line), stdin);
}

static inline long cpu_time_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Spends processor time in the function that it is used in. */
#define SPIN_MS(milliseconds)                                                           \
	for (long end = cpu_time_us() + 1000L * (milliseconds); cpu_time_us() < end;) { \
		for (volatile int turn = 0; turn < 100000; turn++)                      \
			continue;                                                       \
	}
