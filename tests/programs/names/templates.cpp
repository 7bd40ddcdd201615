#include <algorithm>
#include <map>
#include <string>

volatile long sink;

namespace shapes
{
template <typename T> struct Box {
	__attribute__((always_inline)) T area(T side)
	{
		sink = side;
		return side * sink;
	}
};

// GCC gives these no linkage name in DWARF.
static __attribute__((noinline)) long measure(int side)
{
	return Box<int>().area(side);
}

static __attribute__((noinline)) long measure(double side)
{
	return side * sink;
}
}

int main(int argc, char **argv)
{
	std::map<std::string, int> counts;
	auto count = [&](const char *word) __attribute__((noinline)) { counts[word]++; };
	std::for_each(argv, argv + argc, count);
	return shapes::measure(argc) + shapes::measure(1.5 * argc) + counts.size();
}
