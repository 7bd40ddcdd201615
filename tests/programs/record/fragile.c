/* fragile MODE: programs that look-ahead from outside could deadlock, break or misread. */
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef TRACES
#include <sys/ptrace.h>
#endif

#define KEEP __attribute__((noinline, noipa))
#define UNAVAILABLE 77

static volatile unsigned long sink;
static int faults_fd;

static void spin(long steps)
{
	while (steps-- > 0)
		sink = sink * 3 + 1;
}

static void *fill_pages(void *unused)
{
	static char page[4096] __attribute__((aligned(4096)));
	struct uffd_msg message;
	while (read(faults_fd, &message, sizeof(message)) == sizeof(message)) {
		spin(100000);
		struct uffdio_copy copy = { message.arg.pagefault.address & ~4095UL,
					    (unsigned long)page, sizeof(page) };
		ioctl(faults_fd, UFFDIO_COPY, &copy);
	}
	return unused;
}

static int serve_own_faults(long rounds)
{
	volatile char *page =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_register range = { { (unsigned long)page, 4096 },
					 UFFDIO_REGISTER_MODE_MISSING };
	faults_fd = (int)syscall(SYS_userfaultfd, 0);
	if (ioctl(faults_fd, UFFDIO_API, &(struct uffdio_api){ UFFD_API }) != 0 ||
	    ioctl(faults_fd, UFFDIO_REGISTER, &range) != 0)
		return UNAVAILABLE;
	pthread_t thread;
	pthread_create(&thread, NULL, fill_pages, NULL);
	while (rounds-- > 0) {
		for (int i = 0; i < 200000; i++)
			sink += page[i % 4096];
		madvise((void *)page, 4096, MADV_DONTNEED);
	}
	return 0;
}

static void *keep_a_block(void *unused)
{
	char *volatile block = malloc(1000);
	for (;;)
		block[sink++ % 1000]++;
	return unused;
}

/* Only a running thread points to the block, so a leak check must stop that thread. */
static int end_beside_a_thread(long steps)
{
	pthread_t thread;
	pthread_create(&thread, NULL, keep_a_block, NULL);
	while (sink < (unsigned long)steps)
		usleep(500);
	return 0;
}

static int trace_a_child(long times)
{
	int failures = 0;
#ifdef TRACES
	pid_t child = fork();
	while (child == 0)
		spin(1000);
	while (times-- > 0) {
		usleep(1000);
		if (ptrace(PTRACE_SEIZE, child, NULL, NULL) != 0) {
			failures++;
			continue;
		}
		ptrace(PTRACE_INTERRUPT, child, NULL, NULL);
		waitpid(child, NULL, 0);
		ptrace(PTRACE_DETACH, child, NULL, NULL);
	}
	kill(child, SIGKILL);
#endif
	return failures || times >= 0;
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

KEEP void never(void)
{
	sink += 2;
}

KEEP void always(void)
{
	sink++;
}

/* The product is zero only in the floating-point mode that this sets. */
static int flush_to_zero(long rounds)
{
	static volatile double tiny = 1e-300;
	static volatile double factor = 1e-10;
	__builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
	pthread_t thread;
	pthread_create(&thread, NULL, idle, NULL);
	while (rounds-- > 0) {
		double product = tiny * factor;
		long bits;
		memcpy(&bits, &product, sizeof(bits));
		(bits ? never : always)();
	}
	return 0;
}

#define PHASE(name)                                     \
	KEEP unsigned name(unsigned x, int steps)       \
	{                                               \
		for (int i = 0; i < steps; i++) {       \
			x = x * 2654435761U + 1;        \
			__asm__ volatile("" : "+r"(x)); \
		}                                       \
		return x;                               \
	}
PHASE(before)
PHASE(between)
PHASE(after)

static void read_clock(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
}

static void call_kernel(void)
{
	getppid();
}

static int go_around(void (*obstacle)(void), long rounds)
{
	for (unsigned x = 1; rounds-- > 0;) {
		x = before(x, 150);
		obstacle();
		x = after(x, 150);
		x = between(x, 150);
	}
	return 0;
}

int main(int argc, char **argv)
{
	const char *mode = argc == 3 ? argv[1] : "";
	long count = argc == 3 ? atol(argv[2]) : 0;
	if (strcmp(mode, "faults") == 0)
		return serve_own_faults(count);
	if (strcmp(mode, "leaks") == 0)
		return end_beside_a_thread(count);
	if (strcmp(mode, "traces") == 0)
		return trace_a_child(count);
	if (strcmp(mode, "flushes") == 0)
		return flush_to_zero(count);
	if (strcmp(mode, "clock") == 0)
		return go_around(read_clock, count);
	if (strcmp(mode, "kernel") == 0)
		return go_around(call_kernel, count);
	if (strcmp(mode, "phases") == 0)
		return after(between(before(1, (int)count), (int)count), (int)count) == 7;
	return 2;
}
