/*
 * busy MODE MILLISECONDS [N]: spends that much CPU time, three quarters in hot() and the rest in
 * warm(). With 0 it prints "ready" and goes on until its standard input closes.
 */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef HOT
#define HOT hot
#endif
#define KEEP __attribute__((noinline, noipa))
#define LOOP(count)                     \
	for (int i = 0; i < count; i++) \
		x = x * x + 1;          \
	return x

static long milliseconds;
static volatile unsigned long sink;

KEEP unsigned long HOT(unsigned long x)
{
	LOOP(30000);
}

KEEP unsigned long warm(unsigned long x)
{
	LOOP(10000);
}

KEEP unsigned long leaf(unsigned long x)
{
	return x * x + 1;
}

KEEP unsigned long inner(unsigned long x)
{
	return leaf(x) + leaf(x + 1);
}

KEEP unsigned long outer(unsigned long x)
{
	for (int i = 0; i < 4000; i++)
		x += inner(x);
	return x;
}

static long used_ms(void)
{
	struct timespec used;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

static int goes_on(long start_ms, long wanted_ms)
{
	struct pollfd input = { STDIN_FILENO, POLLIN, 0 };
	return wanted_ms ? used_ms() - start_ms < wanted_ms : poll(&input, 1, 0) == 0;
}

static void repeat(unsigned long (*first)(unsigned long), unsigned long (*second)(unsigned long),
		   long wanted_ms)
{
	/* In a fixed order, the two could fall into step with the sampling timer. */
	unsigned long random = 1;
	for (long start_ms = used_ms(); goes_on(start_ms, wanted_ms);) {
		for (int i = 0; i < 40; i++) {
			random = random * 6364136223846793005 + 1;
			sink = (random >> 63 ? first : second)(sink);
		}
	}
}

static void *spin(void *unused)
{
	repeat(HOT, warm, milliseconds);
	return unused;
}

static pthread_barrier_t end_of_turn;

/* Two threads take turns, in which the second works twice as long. Both live equally long. */
static void *take_turns(void *index)
{
	const long turns = 30;
	for (long turn = 0; turn < 2 * turns; turn++) {
		long goal_ms = milliseconds * ((long)index + 1) * (turn / 2 + 1) / turns;
		long left_ms = goal_ms - used_ms();
		if (turn % 2 == (long)index && left_ms > 0)
			repeat(HOT, warm, left_ms);
		pthread_barrier_wait(&end_of_turn);
	}
	return NULL;
}

/* A fixed amount of work, which unlike a fixed time takes longer when the thread is slowed. */
static void *work(void *unused)
{
	for (long i = 0; i < 20 * milliseconds; i++)
		sink = warm(HOT(sink));
	return unused;
}

static void run_threads(void *(*run)(void *), int count)
{
	pthread_t threads[256];
	for (long i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, run, (void *)i);
	if (!milliseconds && write(STDOUT_FILENO, "ready\n", 6) != 6)
		exit(1);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

/* On one CPU, whatever else the machine does costs both threads the same share of their samples. */
static void run_uneven_threads(void)
{
	cpu_set_t only;
	CPU_ZERO(&only);
	CPU_SET(sched_getcpu(), &only);
	sched_setaffinity(0, sizeof(only), &only);
	pthread_barrier_init(&end_of_turn, NULL, 2);
	run_threads(take_turns, 2);
}

static void run_library(const char *path, const char *name)
{
	void *library = dlopen(path, RTLD_NOW);
	repeat((unsigned long (*)(unsigned long))dlsym(library, name), leaf, milliseconds);
	dlclose(library);
}

static void touch_pages(long count)
{
	long page = sysconf(_SC_PAGESIZE);
	while (count-- > 0) {
		char *memory = mmap(NULL, (size_t)page, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		*(volatile char *)memory = 1;
		munmap(memory, (size_t)page);
	}
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	milliseconds = atol(argv[2]);
	if (strcmp(argv[1], "threads") == 0) {
		run_threads(spin, atoi(argv[3]));
	} else if (strcmp(argv[1], "uneven") == 0) {
		run_uneven_threads();
	} else if (strcmp(argv[1], "work") == 0) {
		run_threads(work, atoi(argv[3]));
	} else if (strcmp(argv[1], "calls") == 0) {
		repeat(outer, outer, milliseconds);
	} else if (strcmp(argv[1], "libraries") == 0) {
		run_library(argv[3], "first");
		run_library(argv[4], "second");
	} else if (strcmp(argv[1], "touch") == 0) {
		touch_pages(atol(argv[3]));
	} else if (strcmp(argv[1], "fork") == 0) {
		pid_t child = fork();
		spin(NULL);
		if (child == 0)
			execv(argv[3], argv + 3);
		wait(NULL);
	} else {
		spin(NULL);
	}
	return 0;
}
