/*
 * Spins in leaf() for as many milliseconds of CPU time as its second argument says, at the end of
 * the calls that its first one names. Built with -DLIBRARY, it is the library of "dlopen".
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
/* Work after a call keeps it from becoming a jump. */
#define CALL(call) (call, sink++)

static volatile unsigned long sink;

#ifdef LIBRARY
void plugin(void (*back)(void))
{
	CALL(back());
}
#else
static long wanted_ms;

static KEPT long used_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static KEPT void leaf(void)
{
	for (int i = 0; i < 300000; i++)
		sink++;
}

static KEPT void inner(void)
{
	volatile char secret[] = "a password on the stack";
	for (long end = used_ms() + wanted_ms; used_ms() < end;)
		CALL(leaf());
	sink += (unsigned long)secret[0];
}

static KEPT void outer(void)
{
	CALL(inner());
}

static KEPT void recurse(int depth)
{
	CALL(depth > 1 ? recurse(depth - 1) : inner());
}

static KEPT void with_frame_of(size_t size)
{
	char frame[size];
	explicit_bzero(frame, size);
	CALL(inner());
}

/* More than the kernel copies. */
static KEPT void huge(void)
{
	char frame[100000];
	explicit_bzero(frame, sizeof(frame));
	CALL(inner());
}

static KEPT __attribute__((optimize("omit-frame-pointer"))) void frameless(void)
{
	CALL(huge());
}

static KEPT void hidden(void)
{
	CALL(frameless());
}

static KEPT void through(void (*function)(void))
{
	CALL(function());
}

static KEPT int compare(const void *a, const void *b)
{
	CALL(inner());
	return a != b;
}

static KEPT void *thread(void *unused)
{
	CALL(outer());
	return unused;
}

static KEPT void handler(int number)
{
	CALL(inner());
	sink += (unsigned long)number;
}

static KEPT void ask_the_time(void)
{
	struct timespec now;
	for (long end = used_ms() + wanted_ms; used_ms() < end;) {
		for (int i = 0; i < 20000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
	}
}

#ifdef __x86_64__
/* Like V8's interpreter: it has no table, makes its frame record late, and never says ret. */
void Builtins_Interpret(void (*function)(void));
__asm__(".pushsection .text; .type Builtins_Interpret, @function\n"
	"Builtins_Interpret: mov %rdi, %rax; push %rbp; mov %rsp, %rbp; call *%rax\n"
	"leave; pop %rcx; jmp *%rcx\n"
	".size Builtins_Interpret, . - Builtins_Interpret; .popsection");
#else
#define Builtins_Interpret through
#endif

int main(int argc, char **argv)
{
	const char *mode = argv[1];
	pthread_t other;
	wanted_ms = atol(argv[2]);
	if (!strcmp(mode, "wait")) {
		puts("ready");
		fflush(stdout);
		getchar();
		outer();
	} else if (!strcmp(mode, "deep")) {
		recurse(atoi(argv[3]));
	} else if (!strcmp(mode, "large")) {
		with_frame_of((size_t)atol(argv[3]));
	} else if (!strcmp(mode, "huge")) {
		through(huge);
	} else if (!strcmp(mode, "mixed")) {
		through(hidden);
	} else if (!strcmp(mode, "builtin")) {
		Builtins_Interpret(outer);
	} else if (!strcmp(mode, "callback")) {
		qsort((int[2]){ 0 }, 2, sizeof(int), compare);
	} else if (!strcmp(mode, "thread")) {
		pthread_create(&other, NULL, thread, NULL);
		pthread_join(other, NULL);
	} else if (!strcmp(mode, "signal")) {
		signal(SIGUSR1, handler);
		raise(SIGUSR1);
	} else if (!strcmp(mode, "vdso")) {
		ask_the_time();
	} else if (!strcmp(mode, "dlopen") && argc > 3) {
		void (*plugin)(void (*)(void));
		*(void **)&plugin = dlsym(dlopen(argv[3], RTLD_NOW), "plugin");
		plugin(inner);
	} else if (!strcmp(mode, "fork") && fork()) {
		wait(NULL);
	} else {
		outer();
	}
	return 0;
}
#endif
