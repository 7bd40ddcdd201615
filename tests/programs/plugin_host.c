/*
 * Loads, runs and unloads each library in turn, so that they take the same addresses. It changes
 * its CPU between loading and running, which puts the two records into different buffers.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>

static cpu_set_t allowed;

static void move_on(void)
{
	int cpu = sched_getcpu();
	do
		cpu = (cpu + 1) % CPU_SETSIZE;
	while (!CPU_ISSET(cpu, &allowed));
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
}

__attribute__((noinline)) static unsigned long use(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	unsigned long (*run)(long) = (unsigned long (*)(long))dlsym(library, "run");
	printf("%p\n", (void *)run);
	move_on();
	unsigned long result = 0;
	for (clock_t end = clock() + CLOCKS_PER_SEC / 50; clock() < end;)
		result += run(200000);
	dlclose(library);
	return result;
}

__attribute__((noinline)) unsigned long use_first(const char *path)
{
	return use(path) + 1;
}

__attribute__((noinline)) unsigned long use_second(const char *path)
{
	return use(path) + 2;
}

int main(int argc, char **argv)
{
	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int round = 0; argc == 3 && round < 5; round++) {
		use_first(argv[1]);
		use_second(argv[2]);
		move_on();
	}
	return 0;
}
