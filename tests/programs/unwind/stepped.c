/* A short run through frames of every shape, to be stopped and unwound at each instruction. */
#include <alloca.h>
#include <fcntl.h>
#include <search.h>
#include <signal.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

static volatile long sink;
static volatile int three = 3;

long unusual_rules(long (*callback)(long));

FRAME long innermost(long value)
{
	return value * 7 + sink;
}

FRAME long recurse(long depth)
{
	long result = depth ? recurse(depth - 1) : innermost(depth);
	sink = result;
	return result + depth;
}

FRAME long many_saved_registers(long a)
{
	long b = innermost(a), c = innermost(b), d = innermost(c), e = innermost(d),
	     f = innermost(e);
	return innermost(f) * a + b * c + d * e + f;
}

FRAME long with_alloca(int size)
{
	volatile char *bytes = alloca(size * 16);
	bytes[0] = 1;
	return many_saved_registers(bytes[0]) + bytes[0];
}

/* Both realigned and of varying size: on x86, GCC describes this frame with expressions. */
FRAME long realigned(int size)
{
	_Alignas(64) volatile char aligned[64];
	volatile char varying[size];
	aligned[0] = varying[0] = 1;
	return with_alloca(size) + aligned[0] + varying[0];
}

FRAME long early_return(long value)
{
	if (value < 3)
		return 0;
	long first = innermost(value);
	if (first & 1)
		return innermost(first) + first;
	return innermost(first + value) * value;
}

#ifndef WITHOUT_LIBRARY_CALLS
static int compare(const void *first, const void *second)
{
	return (int)(innermost(*(const int *)first) - innermost(*(const int *)second));
}

FRAME void through_library(void)
{
	int numbers[] = { 2, 1 };
	size_t count = 2;
	sink = lfind(&numbers[1], numbers, &count, sizeof(*numbers), compare) != NULL;
}
#endif

/* qemu runs the first instruction of a handler before it stops, so that is a no-op. */
FRAME __attribute__((patchable_function_entry(1))) void handler(int number)
{
	sink = innermost(number) + 1;
}

__attribute__((constructor)) static void prepare(void)
{
	char text[4096];
	int maps = open("/proc/self/maps", O_RDONLY);
	for (ssize_t size; (size = read(maps, text, sizeof(text))) > 0;)
		sink = write(STDOUT_FILENO, text, size);
	close(STDOUT_FILENO);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_SIGINFO },
		  NULL);
}

int main(void)
{
	sink = recurse(three);
	sink = early_return(three) + early_return(three - 1);
#ifndef WITHOUT_LIBRARY_CALLS
	sink = realigned(three);
	through_library();
#endif
#ifdef WITH_UNUSUAL_RULES
	sink = unusual_rules(innermost);
#endif
	return 0;
}
