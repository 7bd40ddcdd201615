/* Two threads that reach one hot function by different paths, and touch a static array. */
#define _GNU_SOURCE
#include <pthread.h>
#include <unistd.h>

static volatile long sink;
static volatile char untouched_pages[64 << 12];

static inline __attribute__((always_inline)) long mix(long value)
{
	return value * 31 + (value >> 3) + value / 7;
}

__attribute__((noinline)) static void leaf(long count)
{
	for (long i = 0; i < count; i++)
		sink = mix(sink);
}

__attribute__((noinline)) static void recurse(int depth, long count)
{
	if (depth)
		recurse(depth - 1, count);
	else
		leaf(count);
	sink++;
}

__attribute__((noinline)) static void direct(long count)
{
	leaf(count);
	for (long i = 0; i < count; i++)
		sink++;
}

__attribute__((noinline)) static void *work(void *name)
{
	if (name)
		pthread_setname_np(pthread_self(), name);
	for (int round = 0; round < 4; round++) {
		recurse(3, 3000000);
		direct(1000000);
		usleep(100);
	}
	return NULL;
}

int main(void)
{
	pthread_t thread;
	for (unsigned long i = 0; i < sizeof(untouched_pages); i += 1 << 12)
		untouched_pages[i] = 1;
	if (pthread_create(&thread, NULL, work, "second one"))
		return 1;
	work(NULL);
	return pthread_join(thread, NULL);
}
