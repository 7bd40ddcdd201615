/*
 * Threads that wait in known ways. Each prints the nanoseconds that it spent in each function, and
 * those of its life. Usage: waits service | waits rapid | waits idle
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define STEP __attribute__((noinline, noclone))
#define TIMED(total, call)                \
	do {                              \
		long long start = now();  \
		call;                     \
		(total) += now() - start; \
	} while (0)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int there[2];
static int back[2];
static volatile int sink;

static long long now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

STEP static void compute(long long ns)
{
	for (long long end = now() + ns; now() < end;)
		for (int i = 0; i < 1000; i++)
			sink++;
}

STEP static void take_lock(void)
{
	sink += pthread_mutex_lock(&lock);
}

STEP static void nap(int us)
{
	sink += usleep(us);
}

STEP static void await_input(void)
{
	char byte;
	sink += (int)read(there[0], &byte, 1);
}

STEP static void await_first(void)
{
	char byte;
	sink += 2 * (int)read(back[0], &byte, 1);
}

STEP static void await_second(void)
{
	char byte;
	sink += 3 * (int)read(back[0], &byte, 1);
}

static void *contend(void *unused)
{
	long long born = now();
	long long waited = 0;
	pthread_setname_np(pthread_self(), "contender");
	for (int i = 0; i < 5; i++) {
		TIMED(waited, take_lock());
		pthread_mutex_unlock(&lock);
		compute(20000000);
	}
	printf("take_lock %lld\ncontender %lld\n", waited, now() - born);
	return unused;
}

static void *read_input(void *unused)
{
	long long born = now();
	long long waited = 0;
	pthread_setname_np(pthread_self(), "reader");
	for (int i = 0; i < 5; i++)
		TIMED(waited, await_input());
	printf("await_input %lld\nreader %lld\n", waited, now() - born);
	return unused;
}

static void serve(void)
{
	pthread_t threads[2];
	long long slept = 0;
	pthread_mutex_lock(&lock);
	pthread_create(&threads[0], NULL, contend, NULL);
	pthread_create(&threads[1], NULL, read_input, NULL);
	for (int i = 0; i < 5; i++) {
		TIMED(slept, nap(200000));
		pthread_mutex_unlock(&lock);
		sink += (int)write(there[1], "x", 1);
		for (int j = 0; j < 50; j++)
			TIMED(slept, nap(100));
		pthread_mutex_lock(&lock);
	}
	pthread_mutex_unlock(&lock);
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
	printf("nap %lld\n", slept);
}

static void *answer(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1;) {
		compute(30000);
		sink += (int)write(back[1], &byte, 1);
	}
	return unused;
}

/** Waits of one length, in a strict rhythm: one of the first kind, then three of the second. */
static void switch_rapidly(void)
{
	pthread_t thread;
	long long waited[2] = { 0 };
	pthread_create(&thread, NULL, answer, NULL);
	for (long long i = 0, end = now() + 2000000000; now() < end; i++) {
		sink += (int)write(there[1], "x", 1);
		TIMED(waited[i % 4 != 0], i % 4 ? await_second() : await_first());
	}
	printf("await_first %lld\nawait_second %lld\n", waited[0], waited[1]);
}

int main(int argc, char **argv)
{
	if (argc != 2 || pipe(there) || pipe(back))
		return 2;
	if (strcmp(argv[1], "service") == 0)
		serve();
	else if (strcmp(argv[1], "rapid") == 0)
		switch_rapidly();
	else
		await_input();
	return 0;
}
