/* awkward MODE: does what could clash with a profiler, and prints what it saw. */
#include "work.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

#define MS 100
#define TICK 33
#define CROWD 48

static atomic_int handled;
static atomic_bool must_stop;
static sigjmp_buf escape;

static void count(int number)
{
	handled++;
}

static void jump_out(int number)
{
	siglongjmp(escape, 1);
}

static void handle(int number, void (*handler)(int), int flags)
{
	sigaction(number, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
}

static pthread_t start(void *(*function)(void *))
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, function, NULL) == 0);
	return thread;
}

static void *work_once(void *unused)
{
	work(MS);
	return NULL;
}

static void *work_until_stopped(void *unused)
{
	while (!must_stop)
		hot(10000);
	return NULL;
}

static void stop(pthread_t thread)
{
	must_stop = 1;
	pthread_join(thread, NULL);
}

static int status_of(pid_t child)
{
	int status;
	CHECK(waitpid(child, &status, 0) == child);
	return status;
}

static void blocks_all(void)
{
	sigset_t all;
	memset(&all, 0xff, sizeof(all));
	pthread_sigmask(SIG_SETMASK, &all, NULL);
	pthread_join(start(work_once), NULL);
	sigpending(&all);
	printf("pending %lx\n", *(unsigned long *)&all);
}

static void blocks_all_raw(void)
{
	uint64_t set = UINT64_MAX;
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &set, NULL, 8);
	work(MS);
	printf("taken %ld\n", syscall(SYS_rt_sigtimedwait, &set, NULL, &(struct timespec){ 0 }, 8));
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &set, 8);
	printf("mask %lx\n", set);
	printf("bad set %ld %m\n", syscall(SYS_rt_sigprocmask, SIG_BLOCK, 8L, NULL, 8));
}

static void set_mask_in_assembly(uint64_t set)
{
	long number = SYS_rt_sigprocmask;
	__asm__ volatile("mov $8, %%r10d; syscall"
			 : "+a"(number)
			 : "D"(SIG_SETMASK), "S"(&set), "d"(0)
			 : "rcx", "r10", "r11", "memory");
}

static void blocks_all_in_assembly(void)
{
	set_mask_in_assembly(UINT64_MAX);
	work(MS / 2);
	set_mask_in_assembly(0);
	work(MS);
}

static void handles_all(void)
{
	for (int number = 1; number < NSIG; number++)
		handle(number, count, 0);
	work(MS);
	raise(SIGPROF);
	raise(SIGSEGV);
}

static void resets_all_raw(void)
{
	for (int number = 1; number < NSIG; number++)
		syscall(SYS_rt_sigaction, number, (const long[4]){ (long)SIG_DFL }, NULL, 8);
	work(MS);
}

static void handles_ours_raw(void)
{
	long action[4];
	handle(SIGUSR1, count, 0);
	syscall(SYS_rt_sigaction, SIGUSR1, NULL, action, 8);
	syscall(SYS_rt_sigaction, TICK, action, NULL, 8);
	work(MS);
	kill(getpid(), TICK);
	syscall(SYS_rt_sigaction, TICK, NULL, action, 8);
	printf("kept %d\n", action[0] == (long)count);
}

static void dies_of_ours(void)
{
	syscall(SYS_rt_sigaction, TICK, (const long[4]){ (long)SIG_DFL }, NULL, 8);
	pid_t child = fork();
	if (!child)
		_exit(kill(getpid(), TICK));
	printf("status %d\n", status_of(child));
	work(MS);
}

static void waits_for_signals(void)
{
	sigset_t all;
	int number;
	memset(&all, 0xff, sizeof(all));
	pthread_sigmask(SIG_SETMASK, &all, NULL);
	FOR_MS(MS)
	{
		hot(20000);
		kill(getpid(), SIGUSR1);
		CHECK(sigwait(&all, &number) == 0 && number == SIGUSR1);
	}
}

static char signal_stack[8192];

static void work_on_signal_stack(int number)
{
	char here;
	handled += (size_t)(&here - signal_stack) < sizeof(signal_stack);
	work(10);
}

static void alternate_stack(void)
{
	stack_t seen;
	sigaltstack(NULL, &seen);
	printf("at first %p %d\n", seen.ss_sp, seen.ss_flags);
	work(1);
	sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) }, NULL);
	handle(SIGUSR1, work_on_signal_stack, SA_ONSTACK);
	work(MS / 2);
	raise(SIGUSR1);
	sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, &seen);
	printf("kept %d\n", seen.ss_sp == signal_stack);
	work(MS / 2);
}

__attribute__((noinline)) static void lend_local_stack(void)
{
	char stack[16384];
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
}

__attribute__((noinline)) static void fill_frame(void)
{
	volatile char frame[65536] = { 0 };
	work(MS);
	for (size_t i = 0; i < sizeof(frame); i++)
		handled += frame[i] != 0;
}

static void outlived_alternate_stack(void)
{
	lend_local_stack();
	fill_frame();
}

static void *work_briefly(void *unused)
{
	work(MS / 2);
	return NULL;
}

static void work_in_coroutine(void)
{
	work(MS / 2);
}

static void tiny_stacks(void)
{
	static struct {
		char below[8192];
		char stack[1024];
	} memory;
	ucontext_t outer, inner;
	work(1); /* binds its symbols, which takes much stack */
	getcontext(&inner);
	inner.uc_stack = (stack_t){ .ss_sp = memory.stack, .ss_size = sizeof(memory.stack) };
	inner.uc_link = &outer;
	makecontext(&inner, work_in_coroutine, 0);
	swapcontext(&outer, &inner);
	for (size_t i = 0; i < sizeof(memory.below); i++)
		handled += memory.below[i] != 0;
	pthread_t thread;
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
	CHECK(pthread_create(&thread, &attributes, work_briefly, NULL) == 0);
	pthread_join(thread, NULL);
}

/** Bursts run into the fault before the thread does, and in another thread at the same time. */
static void fault_often(int number, void (*fault)(void))
{
	static volatile int faults;
	pthread_t other = start(work_until_stopped);
	handle(number, jump_out, 0);
	for (faults = 0; faults < 10000; faults++) {
		struct sigaction seen;
		sigaction(number, NULL, &seen);
		CHECK(seen.sa_handler == jump_out);
		hot(3000);
		if (sigsetjmp(escape, 1))
			handled++;
		else
			fault();
	}
	stop(other);
}

static void divide(void)
{
	static volatile int zero;
	handled = 77 / zero;
}

static void divides_by_zero(void)
{
	fault_often(SIGFPE, divide);
}

static volatile char *protected_page;

static void read_protected(void)
{
	handled = *protected_page;
}

static void catches_segv(void)
{
	protected_page = mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	*protected_page = 1;
	mprotect((void *)protected_page, 4096, PROT_NONE);
	fault_often(SIGSEGV, read_protected);
}

static void crashes_after_raw_fork(void)
{
	pthread_t other = start(work_until_stopped);
	prctl(PR_SET_DUMPABLE, 0);
	for (int i = 0; i < 200; i++) {
		hot(100000);
		pid_t child = (pid_t)syscall(SYS_fork);
		if (!child)
			read_protected();
		handled += WTERMSIG(status_of(child)) == SIGSEGV;
	}
	stop(other);
}

static void kill_for(int first, int second, int third)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first, 3, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, second, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, third, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	const struct sock_fprog filter = { sizeof(rules) / sizeof(*rules), rules };
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) ==
	      0);
}

static void forbid_sampling(void)
{
	kill_for(SYS_timer_create, SYS_sigaltstack, SYS_rt_sigreturn);
}

static void strict_filter(void)
{
	work(MS);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
	hot(20000000);
	syscall(SYS_exit, write(1, "alive\n", 6) != 6);
}

static void killing_filter(void)
{
	pthread_t other = start(work_until_stopped);
	work(MS);
	forbid_sampling();
	pthread_join(start(work_briefly), NULL);
	stop(other);
}

static atomic_int crowd_size;
static atomic_int crowd_tids[CROWD];

static void *work_in_crowd(void *unused)
{
	static atomic_int places;
	crowd_tids[places++] = gettid();
	crowd_size++;
	return work_until_stopped(NULL);
}

/* Each thread waits long for its turn, with a tick that has fired. That is seldom so by itself. */
static void filter_in_a_crowd(void)
{
	work(MS);
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);
	pthread_t others[CROWD];
	for (int i = 0; i < CROWD; i++)
		others[i] = start(work_in_crowd);
	while (crowd_size < CROWD)
		usleep(1000);
	siginfo_t tick = { .si_signo = TICK, .si_code = SI_TIMER };
	for (int i = 0; i < CROWD; i++)
		CHECK(syscall(SYS_rt_tgsigqueueinfo, getpid(), crowd_tids[i], TICK, &tick) == 0);
	forbid_sampling();
	for (int i = 0; i < CROWD; i++)
		stop(others[i]);
	puts("alive");
}

static void *forbid_clocks(void *unused)
{
	usleep(1000 * (10 + 15 * handled++));
	kill_for(SYS_clock_gettime, SYS_openat, SYS_getpid);
	return NULL;
}

static void two_filters_at_once(void)
{
	work(MS);
	pthread_t first = start(forbid_clocks);
	pthread_t second = start(forbid_clocks);
	pthread_join(first, NULL);
	pthread_join(second, NULL);
}

static void filter_after_raw_fork(void)
{
	pid_t child = (pid_t)syscall(SYS_fork);
	if (!child) {
		forbid_sampling();
		_exit(pthread_join(start(work_briefly), NULL));
	}
	work(MS);
	printf("status %d\n", status_of(child));
}

static void filter_across_exec(void)
{
	work(MS);
	forbid_sampling();
	execl("/proc/self/exe", "awkward", "works", NULL);
}

static void *fork_and_work(void *unused)
{
	for (int i = 0; i < 4; i++) {
		pid_t child = fork();
		if (!child) {
			work(MS / 4);
			_exit(7);
		}
		handled += WEXITSTATUS(status_of(child));
	}
	return NULL;
}

static void forks_from_thread(void)
{
	pthread_join(start(fork_and_work), NULL);
}

static void spawns(void)
{
	pthread_t other = start(work_until_stopped);
	char *const arguments[] = { "true", NULL };
	for (int i = 0; i < 60; i++) {
		pid_t child;
		work(1);
		if (i % 3 == 0) {
			CHECK(posix_spawnp(&child, "true", NULL, NULL, arguments, environ) == 0);
		} else if (i % 3 == 1 ? !(child = vfork()) : !(child = fork()) && (work(2), 1)) {
			execvp("true", arguments);
			_exit(1);
		}
		handled += status_of(child) == 0;
	}
	stop(other);
}

static void blocking_calls(void)
{
	struct epoll_event event;
	int epoll_fd = epoll_create1(0);
	const struct timespec moment = { .tv_nsec = 1000 };
	prctl(PR_SET_TIMERSLACK, 1);
	FOR_MS(MS)
	{
		errno = EDOM;
		hot(50000);
		CHECK(*(volatile int *)&errno == EDOM);
		CHECK(nanosleep(&moment, NULL) == 0 && ppoll(NULL, 0, &moment, NULL) == 0);
		CHECK(epoll_wait(epoll_fd, &event, 1, rand() % 50 == 0) == 0);
	}
}

static int work_in_c11(void *unused)
{
	work(MS);
	return -5;
}

static void c11_threads(void)
{
	thrd_t thread;
	int result;
	CHECK(thrd_create(&thread, work_in_c11, NULL) == thrd_success);
	thrd_join(thread, &result);
	printf("result %d\n", result);
}

static void timer_thread(void)
{
	timer_t timer;
	struct sigevent event = { .sigev_notify = SIGEV_THREAD,
				  .sigev_notify_function = (void (*)(union sigval))(void *)abort };
	CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
	work(MS);
	CHECK(timer_delete(timer) == 0);
}

static void changes_user(void)
{
	pthread_t other = start(work_until_stopped);
	for (int i = 0; i < 20; i++) {
		work(MS / 20);
		CHECK(setuid(getuid()) == 0);
	}
	stop(other);
}

static void *work_until_cancelled(void *unused)
{
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL); /* NOLINT */
	return work_until_stopped(NULL);
}

static void cancels(void)
{
	for (int i = 0; i < 20; i++) {
		void *result;
		pthread_t thread = start(work_until_cancelled);
		work(MS / 20);
		pthread_cancel(thread);
		pthread_join(thread, &result);
		handled += result == PTHREAD_CANCELED;
	}
}

static pthread_barrier_t barrier;

static void *meet(void *unused)
{
	pthread_barrier_wait(&barrier);
	return NULL;
}

static void thousands_of_threads(void)
{
	static pthread_t threads[2000];
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 65536);
	pthread_barrier_init(&barrier, NULL, 2001);
	for (int i = 0; i < 2000; i++)
		CHECK(pthread_create(&threads[i], &attributes, meet, NULL) == 0);
	pthread_join(start(work_once), NULL);
	meet(NULL);
	for (int i = 0; i < 2000; i++)
		pthread_join(threads[i], NULL);
}

static void main_thread_ends_first(void)
{
	start(work_once);
	pthread_exit(NULL);
}

static void descriptors(void)
{
	work(MS / 2);
	DIR *folder = opendir("/proc/self/fd");
	while (readdir(folder))
		handled++;
	for (int fd = 3; fd < 100; fd++)
		close(fd);
	FOR_MS(MS / 2)
	{
		hot(10000);
		CHECK(dup(0) == 3 && close(3) == 0);
	}
}

static void limit(int resource, rlim_t value)
{
	CHECK(setrlimit(resource, &(struct rlimit){ value, value }) == 0);
}

static void no_descriptors(void)
{
	work(MS);
	limit(RLIMIT_NOFILE, 3);
	work(3 * MS);
}

static void no_files(void)
{
	work(MS);
	limit(RLIMIT_FSIZE, 0);
	forks_from_thread();
}

static void no_queued_signals(void)
{
	work(MS);
	limit(RLIMIT_SIGPENDING, 0);
	work(MS);
}

static void little_memory(void)
{
	work(MS);
	limit(RLIMIT_AS, 24 << 20);
	work(MS / 2);
	printf("allocated %d\n",
	       mmap(NULL, 16 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

static void locks_memory(void)
{
	work(MS);
	CHECK(getuid() != 0 || setuid(65534) == 0);
	printf("locked %d\n", mlockall(MCL_CURRENT | MCL_FUTURE));
	work(MS / 2);
}

static void no_executable_memory(void)
{
	work(MS);
	prctl(65 /* PR_SET_MDWE */, 1L, 0L, 0L, 0L);
	forks_from_thread();
}

static void protection_keys(void)
{
	int key = pkey_alloc(0, 0);
	volatile int *page = mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pkey_mprotect((void *)page, 4096, PROT_READ | PROT_WRITE, key);
	FOR_MS(MS)
	{
		for (int i = 0; i < 1000; i++)
			*page += (int)hot(100);
	}
}

static void namespaces(void)
{
	printf("unshared %d\n", unshare(CLONE_NEWUSER | CLONE_NEWNS));
	printf("changed root %d\n", chroot("/dev"));
	work(MS);
}

static void own_thread_pointer(void)
{
	static long block[64];
	void *volatile usual = __builtin_thread_pointer();
	memset(block, 0x55, sizeof(block));
	work(MS);
	syscall(SYS_arch_prctl, 0x1002 /* ARCH_SET_FS */, block + 32);
	hot(20000000);
	syscall(SYS_arch_prctl, 0x1002, usual);
}

static void traces_its_child(void)
{
	pid_t child = fork();
	if (!child) {
		ptrace(PTRACE_TRACEME, 0, 0L, 0L);
		work(MS / 4);
		execl("/proc/self/exe", "awkward", "works", NULL);
	}
	int status;
	while (WIFSTOPPED(status = status_of(child))) {
		printf("stopped by %d\n", WSTOPSIG(status));
		ptrace(PTRACE_CONT, child, 0L, 0L);
	}
	work(MS);
}

static void unloads_libraries(void)
{
	pthread_t other = start(work_until_stopped);
	FOR_MS(MS)
	{
		void *library = dlopen("libm.so.6", RTLD_NOW);
		CHECK(library && dlclose(library) == 0 && !dlerror());
		hot(50000);
	}
	stop(other);
}

static void works(void)
{
	work(MS);
}

#define MODE(name) { #name, name }

static const struct {
	const char *name;
	void (*run)(void);
} modes[] = {
	MODE(works),
	MODE(blocks_all),
	MODE(blocks_all_raw),
	MODE(blocks_all_in_assembly),
	MODE(handles_all),
	MODE(resets_all_raw),
	MODE(handles_ours_raw),
	MODE(dies_of_ours),
	MODE(waits_for_signals),
	MODE(alternate_stack),
	MODE(outlived_alternate_stack),
	MODE(tiny_stacks),
	MODE(divides_by_zero),
	MODE(catches_segv),
	MODE(crashes_after_raw_fork),
	MODE(strict_filter),
	MODE(killing_filter),
	MODE(filter_in_a_crowd),
	MODE(two_filters_at_once),
	MODE(filter_after_raw_fork),
	MODE(filter_across_exec),
	MODE(forks_from_thread),
	MODE(spawns),
	MODE(blocking_calls),
	MODE(c11_threads),
	MODE(timer_thread),
	MODE(changes_user),
	MODE(cancels),
	MODE(thousands_of_threads),
	MODE(main_thread_ends_first),
	MODE(descriptors),
	MODE(no_descriptors),
	MODE(no_files),
	MODE(no_queued_signals),
	MODE(little_memory),
	MODE(locks_memory),
	MODE(no_executable_memory),
	MODE(protection_keys),
	MODE(namespaces),
	MODE(own_thread_pointer),
	MODE(traces_its_child),
	MODE(unloads_libraries),
};

int main(int argc, char **argv)
{
	int errno_at_start = errno;
	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (strcmp(argv[1], modes[i].name) != 0)
			continue;
		modes[i].run();
		printf("errno at the start %d, handled %d\n", errno_at_start, handled);
		return 0;
	}
	return 2;
}
