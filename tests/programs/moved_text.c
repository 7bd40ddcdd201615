/*
 * Runs a function from an anonymous copy of its own page, as huge-page loaders arrange.
 *   moved_text mremap|mmap
 */
#define _GNU_SOURCE
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define PAGE 4096

__attribute__((noinline, aligned(PAGE), section(".moved"))) unsigned long moved(long rounds)
{
	volatile unsigned long value = 1;
	while (rounds--)
		value = value * 31 + 7;
	return value;
}

int main(int argc, char **argv)
{
	const int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
	void *text = (void *)moved;
	void *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, anonymous, -1, 0);
	memcpy(copy, text, PAGE);
	if (argc > 1 && strcmp(argv[1], "mremap") == 0) {
		if (mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, text) != text)
			return 1;
	} else {
		if (mmap(text, PAGE, PROT_READ | PROT_WRITE, anonymous | MAP_FIXED, -1, 0) != text)
			return 1;
		memcpy(text, copy, PAGE);
	}
	if (mprotect(text, PAGE, PROT_READ | PROT_EXEC) != 0)
		return 1;
	unsigned long sum = 0;
	while (clock() < CLOCKS_PER_SEC / 5)
		sum += moved(1000000);
	return sum == 0;
}
