/* Spins, sleeps, fires SDT probes and runs oddly named threads, as its input asks. */
#define _GNU_SOURCE
#define _SDT_HAS_SEMAPHORES 1
#include "commands.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <sys/stat.h>
#include <unistd.h>

__attribute__((section(".probes"))) volatile unsigned short shop_order_semaphore;
__attribute__((section(".probes"))) volatile unsigned short shop_closed_semaphore;

__attribute__((noinline)) static void heavy(void)
{
	SPIN_MS(15)
}

__attribute__((noinline)) static void light(void)
{
	SPIN_MS(5)
}

__attribute__((noinline)) static void nap(void)
{
	usleep(20000);
}

static void *run_named(void *name)
{
	prctl(PR_SET_NAME, name);
	heavy();
	nap();
	light();
	return NULL;
}

static void run_threads(void)
{
	static char *const names[] = {
		"a 1/2 b",   "7/8", "-x y", ":z w",	   "#hash",	   "worker 1",
		"new\nline", "",    "  ",   "kworker/0:1", "x prev_pid=9", "caf\xc3\xa0 ==> ("
	};
	pthread_t threads[sizeof(names) / sizeof(*names)];
	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		pthread_create(&threads[i], NULL, run_named, names[i]);
	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		pthread_join(threads[i], NULL);
	/* A thread can be joined before the kernel has traced its exit. Each one is a link here. */
	for (struct stat tasks; stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink > 3;)
		usleep(1000);
}

__attribute__((noinline)) static void fire_probes(void)
{
	for (int i = 0; i < 25; i++) {
		if (shop_order_semaphore)
			STAP_PROBE3(shop, order, -i, 1000000000000L + i, 42);
	}
	STAP_PROBE(shop, closed);
	STAP_PROBE(shop, closed);
}

int main(void)
{
	for (const char *command; (command = next_command());) {
		/* Sleeping after the light part is what misleads a weighing by time gaps. */
		for (int i = 0; i < 20 && !strcmp(command, "split\n"); i++) {
			heavy();
			light();
			nap();
		}
		if (!strcmp(command, "spin\n")) {
			for (int i = 0; i < 8; i++)
				heavy();
		}
		if (!strcmp(command, "threads\n"))
			run_threads();
		if (!strcmp(command, "probes\n"))
			fire_probes();
	}
	return 0;
}
