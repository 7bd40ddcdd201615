/* kernels NAME: endless deterministic work whose branches depend on what it computes. */
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <x86intrin.h>

static __thread uint64_t state = 88172645463325252;
static volatile uint64_t sink;

static uint64_t next(void)
{
	state ^= state << 13;
	state ^= state >> 7;
	return state ^= state << 17;
}

/* Turns a value into branches, so that any wrong bit of it soon shows. */
__attribute__((noinline)) static void reveal(uint64_t value)
{
	state += value | 2;
	for (int bit = 0; bit < 3; bit++) {
		if ((next() >> 40) & 1)
			sink++;
	}
}

static void reveal_bytes(const void *bytes, size_t size)
{
	uint64_t hash = 0;
	for (size_t i = 0; i + 8 <= size; i += 8) {
		uint64_t word;
		memcpy(&word, (const char *)bytes + i, 8);
		hash = hash * 31 + word;
	}
	reveal(hash);
}

static int compare(const void *a, const void *b)
{
	return *(const short *)a - *(const short *)b;
}

static void integer(void)
{
	static uint64_t shared;
	static jmp_buf back;
	short values[8];
	for (int i = 0; i < 8; i++)
		values[i] = (short)next();
	qsort(values, 8, sizeof(*values), compare);
	reveal_bytes(values, sizeof(values));
	uint64_t a = next(), b = next() | 1;
	reveal((uint64_t)(((unsigned __int128)a * b) >> 64) + a / b + (uint64_t)((int)a % 97));
	reveal((uint64_t)__builtin_popcountll(a) + (uint64_t)__builtin_clzll(b) +
	       __builtin_bswap64(a));
	reveal(__atomic_fetch_add(&shared, a, __ATOMIC_SEQ_CST));
	reveal(__sync_val_compare_and_swap(&shared, shared + (a & 1), b));
	if (!_setjmp(back))
		_longjmp(back, 1);
}

static void floating(void)
{
	double x = (double)(next() % 10000) / 777;
	double results[] = { sin(x) + exp(-x),
			     pow(x, 1.7) * log(x + 1),
			     sqrtf((float)x),
			     floor(x * 3),
			     (double)(sinl(x) / (1 + (long double)x)),
			     fmod(x, 0.3) };
	reveal_bytes(results, sizeof(results));
	reveal(x > 6 ? (uint64_t)(x * x) : isnan(results[0] * 0 / (x - x)));
}

__attribute__((target("avx2,fma"))) static void vector(void)
{
	static int table[64];
	static float numbers[24];
	table[next() % 64] = (int)next();
	__m256i random = _mm256_set_epi64x(next(), next(), next(), next());
	__m256i indexes = _mm256_and_si256(random, _mm256_set1_epi32(63));
	__m256i found = _mm256_mask_i32gather_epi32(indexes, table, indexes, random, 4);
	__m128i narrow = _mm256_i64gather_epi32(table, _mm256_srli_epi64(random, 58), 4);
	__m256i mixed = _mm256_shuffle_epi8(_mm256_mullo_epi32(found, random), indexes);
	_mm256_maskstore_ps(numbers + next() % 16, random, _mm256_cvtepi32_ps(mixed));
	__m256 sum = _mm256_fmadd_ps(_mm256_loadu_ps(numbers + 3), _mm256_broadcast_ss(numbers + 9),
				     _mm256_cvtepi32_ps(found));
	reveal_bytes(&sum, sizeof(sum));
	reveal_bytes(&narrow, sizeof(narrow));
	reveal((uint64_t)_mm256_movemask_epi8(mixed));
}

static void strings(void)
{
	static char text[512], copy[512];
	snprintf(text, sizeof(text), "%*lu,%s;%.3f", (int)(next() % 300), next(), "needle",
		 (double)(next() % 999) / 7);
	size_t length = strlen(text);
	memset(copy, (int)next(), next() % sizeof(copy));
	memcpy(copy, text, length + 1);
	memmove(copy + 3, copy, length / 2);
	reveal((uint64_t)(strstr(text, "needle") - text) + strcspn(copy, ",;") +
	       (uint64_t)strcmp(text, copy));
	reveal(strtoul(text, NULL, 10) + (uint64_t)(strrchr(text, '.') - text));
}

/* What compilers seldom emit, and look-ahead interprets or must treat specially. */
static void oddities(void)
{
	static uint64_t words[8];
	char *bytes = (char *)words;
	uint64_t value = next(), count = 1 + value % 9, flags = 0;
	char *to = bytes + 1 + next() % 4, *from = bytes;
	words[value % 8] = next();
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
	count = 3, to = bytes + 56;
	__asm__ volatile("std; rep stosw; cld" : "+D"(to), "+c"(count) : "a"(value) : "memory");
	count = 2, to = bytes + 20;
	__asm__ volatile("rep stosl" : "+D"(to), "+c"(count) : "a"(value) : "memory");
	count = 9, to = bytes, from = bytes + 1;
	__asm__ volatile("repe cmpsb; seta %b3; setl %h3"
			 : "+D"(to), "+S"(from), "+c"(count), "+Q"(flags)
			 :
			 : "memory", "cc");
	reveal(flags + count);
	count = 30, to = bytes;
	__asm__ volatile("repne scasb" : "+D"(to), "+c"(count) : "a"(bytes[22]) : "memory", "cc");
	reveal(count);
	__asm__ volatile("btcq %2, (%1); adc $0, %0"
			 : "+r"(flags)
			 : "r"(words + 4), "r"((int64_t)(value % 512) - 256)
			 : "memory", "cc");
	count = value % 4;
	__asm__ volatile("jrcxz 2f; 1: rcl $1, %0; xchg %b0, %h0; loop 1b; 2:"
			 : "+Q"(flags), "+c"(count)
			 :
			 : "cc");
	__asm__ volatile("sub $128, %%rsp; pushq (%0); popq 8(%0); add $128, %%rsp"
			 :
			 : "D"(words)
			 : "memory", "cc");
	reveal(flags);
	reveal_bytes(words, sizeof(words));
}

/* Rewrites a function between calls: its constant, and which way its branch goes. */
static void changing(void)
{
	static uint8_t *code;
	if (!code)
		code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	/* test edi, edi; jz or jnz +1; ret; add eax, N; ret, after xor eax, eax */
	const uint8_t text[] = { 0x31, 0xc0, 0x85, 0xff, 0x74 + next() % 2,
				 1,    0xc3, 0x83, 0xc0, (uint8_t)next(),
				 0xc3 };
	memcpy(code, text, sizeof(text));
	reveal((uint64_t)((int (*)(int))code)(1));
}

/* Values that stay in vector registers for long, and reach only memory. */
__attribute__((noipa)) static void scale(double *numbers, double factor)
{
	for (int i = 0; i < 20000; i++)
		numbers[i % 64] = numbers[(i + 1) % 64] * factor + (i & 1 ? 0.25 : factor);
}

static void scaling(void)
{
	static double numbers[64];
	scale(numbers, 0.5);
}

/* Such values, on each kind of way from a vector register to a branch. */
static void lingering(void)
{
	static uint64_t spilled[4];
	__m128i kept = _mm_set_epi64x((int64_t)next(), (int64_t)next());
	for (int i = 0; i < 1000; i++) {
		__m128i other = _mm_cvtsi32_si128(i);
		uint64_t value = next();
		reveal(value);
#define THROUGH(code)                                           \
	__asm__ volatile(code                                   \
			 : "+r"(value), "+x"(other), "+x"(kept) \
			 : "r"(spilled)                         \
			 : "memory", "cc");                     \
	break
		switch (value % 8) {
		case 0:
			THROUGH("paddq %2, %1; movq %1, %0");
		case 1:
			THROUGH("movdqu %2, (%3); mov 8(%3), %0");
		case 2:
			THROUGH("movdqu %2, (%3); movb $1, (%3); add (%3), %0");
		case 3:
			THROUGH("movdqu %2, 4(%3); movdqu 16(%3), %1; movq %1, %0");
		case 4:
			THROUGH("movdqa %2, %1; cvtsi2sd %0, %1; psrldq $8, %1; movq %1, %0");
		case 5:
			THROUGH("movdqa %2, %1; movlpd (%3), %1; movhlps %1, %1; movq %1, %0");
		case 6:
			THROUGH("movdqa %2, %1; pxor %1, %1; movdqu %1, (%3); add (%3), %0");
		default:
			THROUGH("comisd %2, %1; adc $0, %0");
		}
		reveal(value);
	}
}

static void some_work(void)
{
	for (int i = 0; i < 60; i++)
		reveal(1);
}

static void system_calls(void)
{
	some_work();
	getppid();
}

/* A virtual machine is nearly always stopped just after cpuid, so the next must be within reach. */
static void refused(void)
{
	for (int i = 0; i < 10; i++)
		reveal(1);
	__asm__ volatile("xor %%eax, %%eax; cpuid" ::: "eax", "ebx", "ecx", "edx");
}

static void skip_two_bytes(int number, siginfo_t *details, void *context)
{
	(void)number, (void)details;
	((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += 2;
}

static void faults(void)
{
	static int is_ready;
	const struct sigaction action = { .sa_sigaction = skip_two_bytes, .sa_flags = SA_SIGINFO };
	if (!is_ready++ && (sigaction(SIGFPE, &action, NULL) || sigaction(SIGSEGV, &action, NULL)))
		abort();
	some_work();
	if (next() & 256)
		__asm__ volatile("xor %%ecx, %%ecx; div %%ecx" : : : "rax", "rcx", "rdx", "cc");
	else
		__asm__ volatile("xor %%ecx, %%ecx; mov (%%rcx), %%eax" : : : "rax", "rcx", "cc");
}

int main(int argc, char **argv)
{
	const struct {
		const char *name;
		void (*run)(void);
	} kernels[] = { { "integer", integer },
			{ "floating", floating },
			{ "vector", vector },
			{ "strings", strings },
			{ "oddities", oddities },
			{ "changing", changing },
			{ "scaling", scaling },
			{ "lingering", lingering },
			{ "system_calls", system_calls },
			{ "refused", refused },
			{ "faults", faults } };
	for (size_t i = 0; argc > 1 && i < sizeof(kernels) / sizeof(*kernels); i++) {
		if (strcmp(argv[1], kernels[i].name) != 0)
			continue;
		/* Lazy binding saves state with xsave, which would end the first bursts. */
		for (int warm = 0; warm < 100 && kernels[i].run != faults; warm++)
			kernels[i].run();
		raise(SIGTRAP);
		for (;;)
			kernels[i].run();
	}
	return 2;
}
