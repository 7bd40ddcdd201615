/*
 * Spends two thirds of its time in heavy() and one third in light().
 *   two_to_one [MILLISECONDS [threads|fork-exec]]
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long milliseconds = 200;

static inline __attribute__((always_inline)) unsigned long churn(long rounds)
{
	volatile unsigned long value = 1;
	while (rounds--)
		value = value * 31 + 7;
	return value;
}

__attribute__((noinline)) unsigned long heavy(void)
{
	return churn(400000) + 1;
}

__attribute__((noinline)) unsigned long light(void)
{
	return churn(200000) + 2;
}

__attribute__((noinline)) unsigned long before_exec(void)
{
	return churn(30000000) + 3;
}

static long thread_milliseconds(void)
{
	struct timespec used;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

__attribute__((noinline)) void *work(void *name)
{
	if (name)
		pthread_setname_np(pthread_self(), name);
	unsigned long sum = 0;
	for (long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;)
		sum += heavy() + light();
	return (void *)sum;
}

int main(int argc, char **argv)
{
	if (argc > 1)
		milliseconds = atol(argv[1]);
	if (argc > 2 && strcmp(argv[2], "threads") == 0) {
		pthread_t threads[2];
		pthread_create(&threads[0], NULL, work, "first thread");
		pthread_create(&threads[1], NULL, work, "second;one");
		pthread_join(threads[0], NULL);
		return pthread_join(threads[1], NULL);
	}
	if (argc > 3 && strcmp(argv[2], "fork-exec") == 0) {
		if (fork() == 0 && before_exec())
			execl(argv[3], argv[3], argv[1], NULL);
		return wait(NULL) < 0;
	}
	return work(NULL) == NULL;
}
