/* Spins for a moment in the kind of stack that its argument names. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, noclone))
#define SECRET "hunter2-on-stack"

static volatile unsigned long sink;

static int has_time_left(void)
{
	return clock() < CLOCKS_PER_SEC / 8;
}

FRAME void spin(void)
{
	while (has_time_left()) {
		for (int i = 0; i < 500000; i++)
			sink += i;
	}
}

FRAME void descend(int depth)
{
	volatile char frame[1024];
	frame[0] = 1;
	if (depth)
		descend(depth - 1);
	else
		spin();
	sink += frame[0];
}

FRAME void deep(void)
{
	descend(20);
}

FRAME void abyss(void)
{
	descend(100);
}

FRAME void vdso(void)
{
	struct timespec now;
	while (has_time_left()) {
		for (int i = 0; i < 20000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
	}
}

FRAME void handler(int number)
{
	spin();
	sink += number;
}

FRAME void interrupted(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	raise(SIGUSR1);
}

FRAME void alternate_stack(void)
{
	static char stack[65536];
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
}

FRAME void system_calls(void)
{
	while (has_time_left()) {
		for (int i = 0; i < 5000; i++)
			syscall(SYS_getppid);
	}
}

FRAME __attribute__((noreturn)) void spin_and_exit(void)
{
	spin();
	_exit(0);
}

/* Its call is its last instruction, so the return address is the next function's first. */
FRAME void ends_in_call(void)
{
	spin_and_exit();
}

FRAME void *thread_main(void *argument)
{
	spin();
	return argument;
}

FRAME void threaded(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, thread_main, NULL);
	pthread_join(thread, NULL);
}

FRAME void secret(void)
{
	volatile char copies[512];
	for (size_t i = 0; i < sizeof(copies); i++)
		copies[i] = SECRET[i % 16];
	spin();
	sink += copies[0];
}

#ifdef __x86_64__
FRAME void generated(void)
{
	/* push %rbp; mov %rsp, %rbp; sub $32, %rsp; call *%rdi; leave; ret */
	static const char code[] = "\x55\x48\x89\xe5\x48\x83\xec\x20\xff\xd7\xc9\xc3";
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(page, code, sizeof(code));
	mprotect(page, 4096, PROT_READ | PROT_EXEC);
	((void (*)(void (*)(void)))page)(spin);
}

/* The frame pointer leads to a record of garbage, as it may in code that has none. */
FRAME void false_frame_pointer(void)
{
	unsigned long record[2] = { 0, 0x1122334455667788 };
	while (has_time_left())
		__asm__ volatile("xchg %0, %%rbp; mov $2000000, %%ecx; 1: dec %%ecx; jnz 1b;"
				 "xchg %0, %%rbp"
				 :
				 : "b"(record)
				 : "rcx", "memory");
}
#endif

#define SCENE(function)                           \
	if (strcmp(arguments[1], #function) == 0) \
	function()

int main(int count, char **arguments)
{
	if (count != 2)
		return 2;
	SCENE(spin);
	SCENE(deep);
	SCENE(abyss);
	SCENE(vdso);
	SCENE(interrupted);
	SCENE(alternate_stack);
	SCENE(system_calls);
	SCENE(ends_in_call);
	SCENE(threaded);
	SCENE(secret);
#ifdef __x86_64__
	SCENE(generated);
	SCENE(false_frame_pointer);
#endif
	return 0;
}
