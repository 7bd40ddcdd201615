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
static _Thread_local long light_rounds;

/* A chain of multiplications in a register takes the same time wherever its code lies. */
static inline __attribute__((always_inline)) unsigned long churn(long rounds)
{
	unsigned long value = 3;
	while (rounds--)
		__asm__ volatile("" : "=r"(value) : "0"(value * value + 7));
	return value;
}

__attribute__((noinline)) unsigned long heavy(void)
{
	return churn(2 * light_rounds) + 1;
}

__attribute__((noinline)) unsigned long light(void)
{
	return churn(light_rounds) + 2;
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
	unsigned seed = 1;
	for (long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;) {
		/* Rounds of one length could keep step with the timer, which would skew the split.
		 */
		light_rounds = 100000 + rand_r(&seed) % 100000;
		sum += heavy() + light();
	}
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
