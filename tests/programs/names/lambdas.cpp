// Inlined functions to which GCC gives no linkage name, and whose own names are all alike.
volatile int sink;

namespace
{
struct Grid {
	int at(int i) { return sink * i + 3; }
};
}

namespace space
{
struct Task {
	int go(int count);
};

__attribute__((noinline)) int Task::go(int count)
{
	auto first = [&](int i) { sink = i * 3 + sink; };
	auto second = [&](int i) { sink = i ^ sink; };
	for (int i = 0; i < count; i++) {
		first(i);
		second(i);
		sink = Grid().at(i);
	}
	return count;
}
}

int main(int count, char **)
{
	return space::Task().go(count);
}
