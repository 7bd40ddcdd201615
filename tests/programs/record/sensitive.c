/* sensitive MODE: does what a careless tracer would disturb, and fails if it notices anything. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition)                                                                     \
	do {                                                                                 \
		if (!(condition)) {                                                          \
			printf("line %d: %s (%s)\n", __LINE__, #condition, strerror(errno)); \
			exit(1);                                                             \
		}                                                                            \
	} while (0)

static volatile uint64_t sink;

static void work(long steps)
{
	while (steps-- > 0)
		sink = sink * 3 + 1;
}

static pid_t start_signalling(int number, int count)
{
	pid_t parent = getpid();
	pid_t child = fork();
	if (child)
		return child;
	for (int i = 0; i != count && getppid() == parent; i++) {
		while (sigqueue(parent, number, (union sigval){ .sival_int = i }) != 0)
			usleep(1000);
		usleep(100);
	}
	_exit(0);
}

/* Goes back and forth between work and calls that any stop breaks, under an ignored signal. */
static void waits(void)
{
	pid_t signaller = start_signalling(SIGWINCH, -1);
	int poller = epoll_create1(0);
	sigset_t never;
	sigemptyset(&never);
	sigaddset(&never, SIGUSR2);
	for (int i = 0; i < 600; i++) {
		struct epoll_event event;
		work(i % 50 * 8000);
		if (i % 2)
			CHECK(epoll_wait(poller, &event, 1, 1) == 0);
		else
			CHECK(sigtimedwait(&never, NULL, &(struct timespec){ 0, 200000 }) < 0 &&
			      errno == EAGAIN);
	}
	kill(signaller, SIGKILL);
}

static void *wait_for_nothing(void *unused)
{
	struct epoll_event event;
	CHECK(epoll_wait(epoll_create1(0), &event, 1, -1) == 0);
	return unused;
}

static long used_ms(void)
{
	struct timespec used;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

static int has_worked_enough(void)
{
	return used_ms() > 300;
}

/* A stop that was decided on before the thread had a sibling, or a child, may still be to come. */
static void outlast_earlier_stops(void)
{
	for (long start_ms = used_ms(); used_ms() < start_ms + 30;)
		work(300000);
}

/* The main thread works under an ignored signal, which must not wake the other one. */
static void siblings(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, wait_for_nothing, NULL);
	outlast_earlier_stops();
	pid_t signaller = start_signalling(SIGWINCH, -1);
	while (!has_worked_enough())
		work(300000);
	kill(signaller, SIGKILL);
}

static volatile int *handled;

static void note_handled(int number)
{
	*handled = number;
}

/* A signal with a handler goes to the main thread, as long as that has no other waiting. */
static void handlers(void)
{
	handled = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	sigaction(SIGUSR1,
		  &(struct sigaction){ .sa_handler = note_handled, .sa_flags = SA_NODEFER }, NULL);
	pthread_t thread;
	pthread_create(&thread, NULL, wait_for_nothing, NULL);
	outlast_earlier_stops();
	pid_t parent = getpid();
	pid_t signaller = fork();
	while (signaller == 0) {
		do {
			usleep(100);
			if (getppid() != parent)
				_exit(0);
		} while (!*handled);
		*handled = 0;
		kill(parent, SIGUSR1);
	}
	*handled = 1; /* not sooner, as some C libraries block signals inside fork() */
	while (!has_worked_enough())
		work(300000);
	kill(signaller, SIGKILL);
}

/* It ends with the process. */
static void start_lasting_child(void)
{
	int ends[2];
	CHECK(pipe(ends) == 0);
	if (fork() == 0) {
		close(ends[1]);
		_exit(read(ends[0], &(char){ 0 }, 1) != 0);
	}
}

static void *fork_and_work(void *unused)
{
	start_lasting_child();
	outlast_earlier_stops();
	while (!has_worked_enough()) {
		pid_t child = fork();
		if (child == 0) {
			usleep(1000);
			_exit(0);
		}
		while (waitpid(child, NULL, WNOHANG) == 0)
			work(300000);
	}
	puts("undisturbed");
	exit(0);
	return unused;
}

/* SIGCHLD, which is ignored, is addressed to the thread that forked. */
static void parents(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, fork_and_work, NULL);
	wait_for_nothing(NULL);
}

enum sender { WRITE, WRITEV, SENDMSG, SENDFILE };

static unsigned char bytes[256 * 1024];

static void check_stream(int fd)
{
	static unsigned char got[16384];
	for (ssize_t size, at = 0; (size = read(fd, got, sizeof(got))) > 0; at += size)
		CHECK(got[0] == bytes[(size_t)at % sizeof(bytes)] &&
		      got[size - 1] == bytes[(size_t)(at + size - 1) % sizeof(bytes)]);
	_exit(0);
}

static ssize_t send_all(enum sender sender, int fd, int file)
{
	struct iovec parts[] = { { bytes, 70001 },
				 { NULL, 0 },
				 { bytes + 70001, 100000 },
				 { bytes + 170001, sizeof(bytes) - 170001 } };
	switch (sender) {
	case WRITE:
		return write(fd, bytes, sizeof(bytes));
	case WRITEV:
		return writev(fd, parts, 4);
	case SENDMSG:
		return sendmsg(fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 4 }, 0);
	default:
		return sendfile(fd, file, &(off_t){ 0 }, sizeof(bytes));
	}
}

/* What is bigger than its pipe or socket comes back short if it is stopped halfway. */
static void transfer(enum sender sender)
{
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (unsigned char)(i % 251);
	int file = memfd_create("bytes", 0);
	CHECK(write(file, bytes, sizeof(bytes)) == sizeof(bytes));
	int ends[2];
	CHECK((sender < SENDMSG ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) == 0);
	setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){ 32768 }, sizeof(int));
	pid_t reader = fork();
	if (reader == 0) {
		close(ends[1]);
		check_stream(ends[0]);
	}
	close(ends[0]);
	for (int i = 0; i < 1000; i++) {
		work(i % 50 * 3000);
		CHECK(send_all(sender, ends[1], file) == sizeof(bytes));
	}
	close(ends[1]);
	int status;
	CHECK(waitpid(reader, &status, 0) == reader && status == 0);
}

static void writes(void)
{
	transfer(WRITE);
}

static void vectors(void)
{
	transfer(WRITEV);
}

static void messages(void)
{
	transfer(SENDMSG);
}

static void files(void)
{
	transfer(SENDFILE);
}

__attribute__((noipa)) static void impossible(void)
{
	abort();
}

/* Goes astray on registers and memory of different moments. It uses too many pages to read ahead.
 */
static void stamps(void)
{
	static volatile uint64_t pages[2048][512];
	pthread_t thread;
	pthread_create(&thread, NULL, wait_for_nothing, NULL);
	for (uint64_t round = 0; !has_worked_enough(); round++) {
		for (size_t i = 0; i < 2048; i++) {
			if (pages[i][i % 512] != round)
				impossible();
			pages[i][i % 512] = round + 1;
			work(2);
		}
	}
}

static volatile int received;

static void count_signal(int number, siginfo_t *details, void *context)
{
	(void)number, (void)context;
	if (details->si_value.sival_int != received++ || details->si_code != SI_QUEUE)
		_exit(1);
	work(20000);
}

/* Queued signals arrive once each, in order, with their data. */
static void signals(void)
{
	const struct sigaction action = { .sa_sigaction = count_signal,
					  .sa_flags = SA_SIGINFO | SA_RESTART };
	sigaction(SIGRTMIN, &action, NULL);
	pid_t signaller = start_signalling(SIGRTMIN, 2000);
	while (waitpid(signaller, NULL, WNOHANG) == 0)
		work(100000);
	CHECK(received == 2000);
}

/* A parent sees each stop and continue that it causes, and no other; a stopped child stays so. */
static void jobs(void)
{
	volatile long *progress =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t parent = getpid();
	pid_t child = fork();
	while (child == 0) {
		work(50000);
		++*progress;
		if (getppid() != parent)
			_exit(0);
	}
	int status;
	for (int i = 0; i < 100; i++) {
		for (long goal = *progress + 20 + i % 7; *progress < goal;)
			usleep(100);
		CHECK(waitpid(child, &status, WUNTRACED | WCONTINUED | WNOHANG) == 0);
		kill(child, SIGSTOP);
		CHECK(waitpid(child, &status, WUNTRACED) == child && WSTOPSIG(status) == SIGSTOP);
		long before = *progress;
		usleep(1000);
		CHECK(*progress == before);
		kill(child, SIGCONT);
		CHECK(waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
	}
	kill(child, SIGTERM);
	CHECK(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGTERM);
}

/* Increments that look-ahead ran for real, in memory or in a register, would be counted twice. */
static void counts(void)
{
	volatile uint64_t *shared =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	static volatile uint64_t private;
	const uint64_t rounds = 100000000;
	double sum = 0;
	for (uint64_t i = 0; i < rounds; i++) {
		++*shared;
		++private;
		sum += 1;
	}
	CHECK(*shared == rounds && private == rounds && sum == (double)rounds);
}

static void *work_for_ever(void *unused)
{
	for (;;)
		work(1000000);
	return unused;
}

static void *work_and_exec(void *unused)
{
	work(1000000);
	execl("/proc/self/exe", "sensitive", "exit-7", NULL);
	return unused;
}

/* Processes that end, or exec from a thread, while their threads are being held. */
static void exits(void)
{
	for (int i = 0; i < 90; i++) {
		pid_t child = fork();
		if (child == 0) {
			pthread_t thread;
			pthread_create(&thread, NULL, i % 3 == 2 ? work_and_exec : work_for_ever,
				       NULL);
			work(i % 3 == 1 ? 1000000 + i * 9000 : INT64_MAX);
			_exit(7);
		}
		if (i % 3 == 0) {
			usleep(2000 + (unsigned)i * 13);
			kill(child, SIGKILL);
		}
		int status;
		CHECK(waitpid(child, &status, WUNTRACED) == child);
		CHECK(i % 3 == 0 ? WTERMSIG(status) == SIGKILL : WEXITSTATUS(status) == 7);
	}
	/* On an overloaded machine, those may all run between the kernel's ticks. */
	work(100000000);
}

int main(int argc, char **argv)
{
	const struct {
		const char *name;
		void (*run)(void);
	} modes[] = { { "waits", waits },	{ "writes", writes },	  { "signals", signals },
		      { "jobs", jobs },		{ "counts", counts },	  { "exits", exits },
		      { "siblings", siblings }, { "handlers", handlers }, { "parents", parents },
		      { "vectors", vectors },	{ "messages", messages }, { "files", files },
		      { "stamps", stamps } };
	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (strcmp(argv[1], modes[i].name) == 0) {
			modes[i].run();
			puts("undisturbed");
			return 0;
		}
	}
	return 7;
}
