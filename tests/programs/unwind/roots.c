/* Stacks that start or end in unusual code. The argument names the function to run. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>

#define FRAME __attribute__((noinline))
#define TURNS 300000

static _Alignas(64) char other_stack[65536];
static volatile long sink;

void bare(long turns);
void copy_in_frame(long turns);
void no_copy(long turns);

/* Like OpenSSL's SHA-512, two of these keep the old stack pointer below the new one. */
#define IN_RED_ZONE(name, copy)                                                           \
	".globl " name "; .type " name ",@function; " name ": .cfi_startproc;"            \
	"mov %rsp,%rax; .cfi_def_cfa_register %rax; sub $256,%rsp; and $-64,%rsp;"        \
	"mov %rax,-8(%rsp); .cfi_escape 0x0f,5,0x77,0x78,0x06,0x23,8;"                    \
	"mov $32,%ecx; 2: movq $0,-8(%rsp,%rcx,8); loop 2b;" copy "xor %eax,%eax;"        \
	"1: dec %rdi; jnz 1b; mov -8(%rsp),%rsp; .cfi_def_cfa %rsp,8; ret; .cfi_endproc;" \
	".size " name ",.-" name ";"

__asm__(".text; .globl bare; .type bare,@function; bare: push %rbx; sub $40,%rsp;"
	"1: dec %rdi; jnz 1b; add $40,%rsp; pop %rbx; ret; .size bare,.-bare");
__asm__(".text;" IN_RED_ZONE("copy_in_frame", "mov %rax,128(%rsp);"));
__asm__(".text;" IN_RED_ZONE("no_copy", ""));

#define FOR_A_WHILE for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)

FRAME void spin(void)
{
	FOR_A_WHILE
	{
		for (int i = 0; i < TURNS; i++)
			sink++;
	}
}

FRAME void assembly(void)
{
	FOR_A_WHILE
	bare(TURNS);
}

FRAME void red_zone(void)
{
	FOR_A_WHILE
	{
		copy_in_frame(TURNS);
		no_copy(TURNS);
	}
}

FRAME int start(void *unused)
{
	spin();
	return unused != NULL;
}

FRAME void handler(int number)
{
	spin();
	sink = number;
}

FRAME void interrupted(void)
{
	signal(SIGUSR1, handler);
	sink = raise(SIGUSR1);
}

FRAME void coroutine(void)
{
	ucontext_t back, context;
	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	context.uc_link = &back;
	makecontext(&context, (void (*)(void))start, 0);
	swapcontext(&back, &context);
}

int main(int count, char **arguments)
{
	const char *scene = arguments[count - 1];
	pthread_t thread;
	if (!strcmp(scene, "assembly"))
		assembly();
	else if (!strcmp(scene, "red_zone"))
		red_zone();
	else if (!strcmp(scene, "interrupted"))
		interrupted();
	else if (!strcmp(scene, "coroutine"))
		coroutine();
	else if (!strcmp(scene, "clone"))
		waitpid(clone(start, other_stack + sizeof(other_stack), SIGCHLD, NULL), NULL, 0);
	else if (strcmp(scene, "thread"))
		start(NULL);
	else if (pthread_create(&thread, NULL, (void *(*)(void *))(void (*)(void))start, NULL) == 0)
		pthread_join(thread, NULL);
	return 0;
}
