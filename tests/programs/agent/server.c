/* A service that does what each line of its input says, and then answers. */
#include "work.h"

#include <errno.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int is_busy;

static void *serve(void *unused)
{
	while (is_busy)
		hot(100000);
	return NULL;
}

static void *idle(void *unused)
{
	for (;;)
		CHECK(pause() != -1); /* nothing may interrupt it */
}

static int fork_worker(void)
{
	pid_t worker = fork();
	if (worker)
		return worker;
	prctl(PR_SET_PDEATHSIG, 9);
	is_busy = 1;
	_exit(serve(NULL) != NULL);
}

/** glibc aborts if the last call succeeds in one thread and fails in another. */
static int drop_rights(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct kept[2] = { { 1 << CAP_SETGID, 1 << CAP_SETGID } };
	return prctl(PR_SET_KEEPCAPS, 1) || setuid(65534) || syscall(SYS_capset, &header, kept) ||
	       setgid(65534);
}

static int obey(const char *line)
{
	static pthread_t worker;
	pthread_t other;
	if (strcmp(line, "busy\n") == 0)
		return is_busy = 1, pthread_create(&worker, NULL, serve, NULL);
	if (strcmp(line, "rest\n") == 0)
		return is_busy = 0, pthread_join(worker, NULL);
	if (strcmp(line, "idle\n") == 0)
		return pthread_create(&other, NULL, idle, NULL);
	if (strcmp(line, "fork\n") == 0)
		return fork_worker();
	if (strcmp(line, "unshare\n") == 0)
		return unshare(CLONE_NEWUSER) ? errno : 0;
	if (strcmp(line, "drop\n") == 0)
		return drop_rights();
	return getpid();
}

int main(void)
{
	for (char line[32]; fgets(line, sizeof(line), stdin); fflush(stdout))
		printf("%d\n", obey(line));
	return 0;
}
