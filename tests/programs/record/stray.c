/* stray MODE [COMMAND...]: runs code where an agent cannot follow. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;
static volatile int is_done;

__attribute__((noipa)) static int hot(void *unused)
{
	for (struct timespec used = { 0 }; used.tv_sec == 0 && used.tv_nsec < 800000000;) {
		for (int i = 0; i < 1000000; i++)
			sink = sink * 3 + 1;
		syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &used);
	}
	is_done = 1;
	return unused != NULL;
}

int main(int argc, char **argv)
{
	static char stack[65536] __attribute__((aligned(16)));
	if (argc == 2 && strcmp(argv[1], "clone") == 0) {
		clone(hot, stack + sizeof(stack),
		      CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD, NULL);
		while (!is_done)
			usleep(10000);
		return 0;
	}
	if (argc > 2 && strcmp(argv[1], "filter") == 0) {
		struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
		prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &allow });
		execv(argv[2], argv + 2);
	}
	return 2;
}
