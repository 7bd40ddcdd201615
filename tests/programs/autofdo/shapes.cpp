// Templates, virtual calls, constructors and lambdas, in a run short enough to single-step.
#include "shapes.h"

#include <algorithm>
#include <numeric>

volatile int sink;
volatile int rounds = 173;

__attribute__((noinline)) void record(int value)
{
	sink = value;
}

Counter::Counter(int start) : value(start)
{
	if (start % 3 == 0)
		record(start); // constructor-third: 58
}

int Counter::next()
{
	if (value % 7 == 0)
		record(value); // next-seventh: 25
	return ++value;
}

namespace
{
struct Square : Shape {
	int area(int size) const override { return size * size; }
};

struct Line : Shape {
	int area(int size) const override { return size; }
};
} // namespace

__attribute__((noinline)) int measure(const Shape *const *shapes, int count)
{
	int sum = 0;
	for (int i = 0; i < count; i++) {
		Guard guard(i);
		Counter counter(i);
		sum += shapes[i % 4 == 0]->area(counter.next()); // measure-virtual: 173
	}
	return sum;
}

int main()
{
	Square square;
	Line line;
	const Shape *shapes[] = { &square, &line };
	sink = measure(shapes, rounds);
	int values[120];
	for (int i = 0; i < 120; i++)
		values[i] = (i * 7919 + rounds) % 101;
	std::sort(values, values + 120, [](int a, int b) { return a % 50 < b % 50; });
	sink = std::accumulate(values, std::unique(values, values + 120), 0);
}
