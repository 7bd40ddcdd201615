/* Gives up files and abstract sockets before any work, as xz does. Exits with 77 if it cannot. */
#include "work.h"

#include <pthread.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Older headers lack these. */
enum { CREATE_RULESET = 444, RESTRICT_SELF = 446 };
enum { READ_FILE = 4, ABSTRACT_SOCKETS = 1 };

static void *run(void *argument)
{
	work(200);
	return argument;
}

int main(void)
{
	const uint64_t files_ports_scopes[] = { READ_FILE, 0, ABSTRACT_SOCKETS };
	long rules = syscall(CREATE_RULESET, files_ports_scopes, sizeof(files_ports_scopes), 0);
	if (rules < 0)
		return 77;
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(syscall(RESTRICT_SELF, rules, 0) == 0);
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, run, NULL) == 0);
	run(NULL);
	return pthread_join(thread, NULL);
}
