#include <stdio.h>
#include <stdlib.h>

unsigned work(unsigned x, long rounds);
unsigned elsewhere(unsigned x);

int main(int argc, char **argv)
{
	printf("%u\n", work(elsewhere(argc), atol(argv[1])));
	return 0;
}
