/* Does ARGV[1] units of work, or ARGV[2] if GCC built it with a profile. Fails on 0 units. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char own_file[1 << 20];
static volatile unsigned sink;

int main(int argc, char **argv)
{
	char flag[] = "+fauto-profile=";
	flag[0] += argc - 1;
	size_t size = fread(own_file, 1, sizeof(own_file), fopen("/proc/self/exe", "r"));
	long units = atol(argv[memmem(own_file, size, flag, strlen(flag)) ? 2 : 1]);
	for (long i = 0; i < units * 1000000; i++)
		sink = sink * 31 + 1;
	return !units;
}
