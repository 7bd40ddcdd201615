// One landing pad runs in training and one does not. With an argument, both run.
#include <cstdio>

struct Counter {
	int value;
	Counter(int start);
	~Counter();
};

__attribute__((noinline)) Counter::Counter(int start) : value(start)
{
	if (start < 0)
		std::puts("negative");
}

__attribute__((noinline)) Counter::~Counter()
{
	std::printf("%d\n", value);
}

__attribute__((noinline)) int risky(int value, int bad)
{
	if (value == bad)
		throw value;
	return value;
}

int main(int count, char **)
{
	Counter sum(count);
	for (int i = 0; i < 30; i++) {
		try {
			sum.value += risky(i, 7);
		} catch (int thrown) {
			sum.value += 100 * thrown;
		}
		try {
			sum.value += risky(i, count > 1 ? 9 : -1);
		} catch (...) {
			sum.value += 10000;
		}
	}
	return 0;
}
