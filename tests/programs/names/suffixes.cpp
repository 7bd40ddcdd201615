/* Under some flags, Clang gives a suffix to each function here that has a line with WORK. */
#include <coroutine>

#define APART __attribute__((noinline))
#define WORK(count)                         \
	for (long i = 0; i < (count); i++) \
	sink = i % 3 ? sink + i : sink / 7

volatile long sink;
long imported(long count);

struct Generator {
	struct promise_type {
		Generator get_return_object() { return { std::coroutine_handle<promise_type>::from_promise(*this) }; }
		std::suspend_always initial_suspend() { return {}; }
		std::suspend_always final_suspend() noexcept { return {}; }
		void return_void() {}
		void unhandled_exception() {}
	};
	std::coroutine_handle<promise_type> handle;
};

APART Generator coroutine(long count)
{
	for (;;) {
		WORK(count);
		co_await std::suspend_always{};
	}
}

APART static void local(long count)
{
	WORK(count);
}

APART static long increase(long value) { return value + sink; }
APART static long decrease(long value) { return value - sink; }

APART static void specialized(long (*step)(long), long count)
{
	for (long i = 0; i < count; i++)
		sink = step(i) + step(i + 1) + step(i + 2); /* WORK */
}

__attribute__((target_clones("sse4.2", "default"))) void cloned(long count)
{
	WORK(count); /* not with probes */
}

__attribute__((target("sse4.2"))) void versioned(long count)
{
	WORK(count); /* not with probes */
}

__attribute__((target("default"))) void versioned(long count)
{
	sink = count;
}

APART void outlined(long count)
{
#pragma omp parallel num_threads(1)
	WORK(count);
#pragma omp parallel num_threads(1)
	sink = count;
}

APART void pointed_at(long count)
{
	WORK(count);
}

[[gnu::cold]] APART void complain(long value) { sink = value; }

APART void split(long count)
{
	if (__builtin_expect(count > 5, 0)) {
		complain(count);
		WORK(count);
		complain(sink);
	}
}

extern "C" APART void in_c(long count) __asm__("named.part.1");
extern "C" void in_c(long count)
{
	WORK(count); /* not with probes */
}

void (*volatile pointer)(long) = pointed_at;

int main(int count, char **)
{
	count *= 2000;
	Generator first = coroutine(count);
	for (int round = 0; round < 20; round++) {
		first.handle.resume();
		local(count);
		specialized(increase, count / 4);
		specialized(decrease, count / 4);
		cloned(count);
		versioned(count);
		outlined(count);
		pointer(count);
		split(count);
		in_c(count);
		imported(count);
	}
	first.handle.destroy();
}
