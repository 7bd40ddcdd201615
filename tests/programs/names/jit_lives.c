/*
 * A JIT compiler that does what its arguments say, in order:
 *   compile NAME SLOT   puts a loop at a fixed address and reports it; `hide SLOT` does not report
 *   run SLOT            spins there for 50 ms of CPU time
 *   fork                the child takes the steps up to `end`, and the parent the rest
 *   wait, nap, rename, protect SLOT
 *   daemon              forks, and the parent ends
 *   thread              another thread takes the rest, and the main one ends
 *   pause               prints its pid and waits for a line
 *   exec                starts afresh with the rest
 *   reopen              later reports go to a file under the present pid
 * It reports to a jitdump in the working folder if DUMP is set, and else to a perf map.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096

static int report_fd = -1;
static char *program;

static uint64_t time_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static char *address_of(const char *slot)
{
	return (char *)0x10000000 + 16 * PAGE * atoi(slot);
}

static void open_report(void)
{
	char path[64];
	snprintf(path, sizeof(path), getenv("DUMP") ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
	report_fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
	if (!getenv("DUMP"))
		return;
	const uint32_t header[10] = { 0x4A695444, 1, 40, 62, 0, (uint32_t)getpid() };
	if (write(report_fd, header, sizeof(header)) < 0)
		abort();
	mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, report_fd, 0);
}

static void report(const char *name, char *code)
{
	if (report_fd < 0)
		open_report();
	if (!getenv("DUMP")) {
		dprintf(report_fd, "%lx 10 %s\n", (unsigned long)code, name);
		return;
	}
	struct {
		uint32_t kind, size;
		uint64_t time_ns;
		int32_t pid, tid;
		uint64_t addresses[2], code_size, index;
		char name_and_code[48];
	} load = { 0,	     sizeof(load), time_ns(CLOCK_MONOTONIC),
		   getpid(), getpid(),	   { (uintptr_t)code, (uintptr_t)code },
		   16 };
	snprintf(load.name_and_code, 32, "%s", name);
	if (write(report_fd, &load, sizeof(load)) < 0)
		abort();
}

static char *compile(const char *slot)
{
	/* mov $0x100000, %ecx; dec %ecx; jnz back; ret */
	static const unsigned char loop[] = { 0xb9, 0, 0, 0x10, 0, 0xff, 0xc9, 0x75, 0xfc, 0xc3 };
	char *code = mmap(address_of(slot), PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	return memcpy(code, loop, sizeof(loop));
}

static void run(const char *slot)
{
	uint64_t end_ns = time_ns(CLOCK_THREAD_CPUTIME_ID) + 50000000;
	while (time_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
		((void (*)(void))address_of(slot))();
}

static void *take_steps(void *first)
{
	for (char **step = first; *step && strcmp(*step, "end"); step++) {
		pthread_t thread;
		if (!strcmp(*step, "compile")) {
			report(step[1], compile(step[2]));
		} else if (!strcmp(*step, "hide")) {
			compile(step[1]);
		} else if (!strcmp(*step, "run")) {
			run(step[1]);
		} else if (!strcmp(*step, "fork") && fork()) {
			while (step[1] && strcmp(*step, "end"))
				step++;
		} else if (!strcmp(*step, "wait")) {
			wait(NULL);
		} else if (!strcmp(*step, "nap")) {
			usleep(200000);
		} else if (!strcmp(*step, "rename")) {
			prctl(PR_SET_NAME, "renamed");
		} else if (!strcmp(*step, "protect")) {
			mprotect(address_of(step[1]), PAGE, PROT_READ | PROT_WRITE);
			mprotect(address_of(step[1]), PAGE, PROT_READ | PROT_EXEC);
		} else if (!strcmp(*step, "daemon") && fork()) {
			break;
		} else if (!strcmp(*step, "thread")) {
			pthread_create(&thread, NULL, take_steps, step + 1);
			pthread_exit(NULL);
		} else if (!strcmp(*step, "pause")) {
			char line[8];
			dprintf(1, "%d\n", getpid());
			if (read(0, line, sizeof(line)) <= 0)
				break;
		} else if (!strcmp(*step, "exec")) {
			*step = program;
			execv(program, step);
		} else if (!strcmp(*step, "reopen")) {
			report_fd = -1;
		}
	}
	exit(0);
}

int main(int count, char **arguments)
{
	program = arguments[0];
	take_steps(arguments + (count > 0));
}
