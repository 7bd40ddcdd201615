/*
 * proportions CASE: runs first() and second(), whose code is the same, equally often. What goes on
 * around them differs by case. In the case `targets`, one call goes 19 times to often() for each
 * time to seldom(), which takes far longer.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGES 128
#define STRIDE (4096 + 64)
#define LINKS (1U << 26)
#define MILLISECOND 1000000

static _Alignas(4096) volatile unsigned char table[PAGES * STRIDE];
static volatile unsigned sink;

#define WORK(name)                                                               \
	__attribute__((noinline)) void name(unsigned count, unsigned stride)     \
	{                                                                        \
		unsigned value = sink;                                           \
		for (unsigned i = 0; i < count; i++)                             \
			value = value * 2654435761U + table[i % PAGES * stride]; \
		sink = value;                                                    \
	}

WORK(first)
WORK(second)
WORK(filler)
WORK(never)

static void around_a_clock(void)
{
	for (int i = 0; i < 1500000; i++) {
		struct timespec now;
		first(8, 0);
		clock_gettime(CLOCK_MONOTONIC, &now);
		second(8, 0);
		filler(200, 0);
	}
}

static void around_a_system_call(void)
{
	for (int i = 0; i < 1500000; i++) {
		first(8, 0);
		syscall(SYS_getppid);
		second(8, 0);
		filler(200, 0);
	}
}

static void with_many_pages(void)
{
	for (int i = 0; i < 10; i++) {
		first(31000000, 0);
		second(31000000, STRIDE);
	}
}

/** Only second() finds its page missing. */
static void around_page_faults(void)
{
	for (int i = 0; i < 400000; i++) {
		filler(300, 0);
		first(60, 0);
		madvise((void *)table, 4096, MADV_DONTNEED);
		for (int j = 0; j < 300; j++)
			sink = sink * 3;
		second(60, 0);
	}
}

static void *run_second(void *count)
{
	second((unsigned)(size_t)count, 0);
	return NULL;
}

static void in_short_threads(void)
{
	for (int i = 0; i < 400; i++) {
		pthread_t thread;
		first(1300000, 0);
		pthread_create(&thread, NULL, run_second, (void *)1300000);
		pthread_join(thread, NULL);
	}
}

static void in_short_processes(char *program)
{
	for (int i = 0; i < 400; i++) {
		if (fork() == 0)
			_exit(execl(program, program, "once", NULL));
		wait(NULL);
	}
}

/** The period is a multiple of the kernel's own tick, at any of its rates but 300 Hz. */
static void in_step_with_the_kernel(void)
{
	struct timespec due;
	clock_gettime(CLOCK_MONOTONIC, &due);
	for (int i = 0; i < 300; i++) {
		first(2000000, 0);
		second(2000000, 0);
		due.tv_nsec += 20 * MILLISECOND;
		due.tv_sec += due.tv_nsec / (1000 * MILLISECOND);
		due.tv_nsec %= 1000 * MILLISECOND;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	}
}

static unsigned *links;
static unsigned link_at;

__attribute__((noinline)) unsigned often(unsigned value)
{
	return value * 2654435761U + 1;
}

__attribute__((noinline)) unsigned seldom(unsigned value)
{
	link_at = links[link_at];
	return value + link_at;
}

__attribute__((noinline)) void repeat(unsigned (*target)(unsigned), unsigned count)
{
	unsigned value = sink;
	while (count--)
		value = target(value);
	sink = value;
}

static void call_two_targets(void)
{
	static unsigned (*volatile targets[])(unsigned) = { often, seldom };
	links = malloc(LINKS * sizeof(*links));
	for (unsigned i = 0; i < LINKS; i++)
		links[i] = (i * 1664525 + 1013904223) % LINKS;
	for (int i = 0; i < 700; i++) {
		repeat(targets[0], 95000);
		repeat(targets[1], 5000);
	}
}

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "";
	if (strcmp(name, "once") == 0) {
		first(1300000, 0);
		second(1300000, 0);
		return 0;
	}
	memset((void *)table, 1, sizeof(table));
	if (strcmp(name, "clock") == 0)
		around_a_clock();
	else if (strcmp(name, "system-call") == 0)
		around_a_system_call();
	else if (strcmp(name, "page-faults") == 0)
		around_page_faults();
	else if (strcmp(name, "pages") == 0)
		with_many_pages();
	else if (strcmp(name, "threads") == 0)
		in_short_threads();
	else if (strcmp(name, "processes") == 0)
		in_short_processes(argv[0]);
	else if (strcmp(name, "periodic") == 0)
		in_step_with_the_kernel();
	else if (strcmp(name, "targets") == 0)
		call_two_targets();
	else
		never(1, 0);
	return 0;
}
