/* Ends while its threads still run, and only their registers point to their memory. */
#include "work.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_int ready;

static void *churn(void *block)
{
	ready++;
	for (volatile unsigned *sum = block;;)
		*sum = hot(1000);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	for (int i = 0; i < 2; i++)
		CHECK(pthread_create(&thread, NULL, churn, malloc(100)) == 0);
	while (ready < 2)
		usleep(100);
	work(atoi(argv[1]));
	puts("done");
	fflush(stdout);
	if (argc > 2)
		raise(SIGSEGV);
	return 0;
}
