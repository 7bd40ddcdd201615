/* Loops whose bursts and shares of time are known. Usage: skews MODE MILLISECONDS */
#include <stdlib.h>
#include <sys/resource.h>

#define KEPT __attribute__((noinline, noclone))
#define FOUR(code) code code code code

static volatile unsigned long sink;
static volatile unsigned long divisor = 3;
static volatile double real_divisor = 1.0001;

KEPT static void count(int rounds)
{
	while (rounds--)
		sink++;
}

/* Takes nearly all the time of its loop, without a branch. */
KEPT static void divide(void)
{
	double x = (double)sink;
	double by = real_divisor;
	FOUR(FOUR(x = by / x + 1; __asm__ volatile("lfence" : "+x"(x));))
	sink = (unsigned long)x + divisor;
}

KEPT static void call_divide(void)
{
	divide();
	sink++;
}

/* No burst gets past this. */
KEPT static void read_selector_limit(void)
{
	unsigned limit = 0;
	__asm__ volatile("lsl %1, %0" : "+r"(limit) : "r"(0x33) : "cc");
	sink += limit;
}

/* Longer than a window. */
KEPT static void fill(void)
{
	static char bytes[1 << 20];
	char *to = bytes;
	size_t size = sizeof(bytes);
	__asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(1) : "memory");
}

static void step(const char *mode)
{
	if (*mode == 'd') {
		call_divide();
	} else if (*mode == 'f') {
		fill();
		count(50000);
	} else {
		count(100);
	}
	if (*mode == 'r')
		read_selector_limit();
}

static long user_ms(void)
{
	struct rusage usage;
	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_utime.tv_sec * 1000 + usage.ru_utime.tv_usec / 1000;
}

int main(int count, char **words)
{
	while (count == 3 && user_ms() < atol(words[2])) {
		for (int i = 0; i < (*words[1] == 'f' ? 100 : 20000); i++)
			step(words[1]);
	}
	return 0;
}
