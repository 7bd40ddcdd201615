/* A JIT in the manner of .NET's: its code runs from a memfd, and a perf map names it. */
#define _GNU_SOURCE
#include "commands.h"

#include <sys/mman.h>
#include <unistd.h>

#define CODE_SIZE 4096

/* A section of its own gives the function a start and an end, so that it can be copied. */
extern const char __start_pattern[], __stop_pattern[];

__attribute__((section("pattern"), used, no_stack_protector)) static void count(void)
{
	for (volatile int turn = 0; turn < 1000000; turn++)
		continue;
}

__attribute__((noinline)) static void run_compiled(void (*code)(void))
{
	for (long end = cpu_time_us() + 250000; cpu_time_us() < end;)
		code();
}

int main(void)
{
	int fd = memfd_create("doublemapper", 0);
	if (ftruncate(fd, CODE_SIZE) != 0 ||
	    write(fd, __start_pattern, (size_t)(__stop_pattern - __start_pattern)) < 0)
		return 1;
	void *code = mmap(NULL, CODE_SIZE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
	char path[64];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	fprintf(map, "%p %x compiled at run time\n", code, CODE_SIZE);
	fclose(map);
	while (next_command())
		run_compiled((void (*)(void))code);
	return 0;
}
