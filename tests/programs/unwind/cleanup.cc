// Spins in a destructor that an exception runs, and in the handler that catches it.
#include <ctime>
#include <stdexcept>

#define FRAME __attribute__((noinline, noclone))

static volatile unsigned long sink;

FRAME void spin(clock_t until)
{
	while (clock() < until) {
		for (int i = 0; i < 500000; i++)
			sink = sink + i;
	}
}

struct Guard {
	FRAME ~Guard()
	{
		spin(CLOCKS_PER_SEC / 16);
	}
};

FRAME void thrower()
{
	if (!sink)
		throw std::runtime_error("expected");
}

FRAME void guarded()
{
	Guard guard;
	thrower();
}

FRAME void catcher()
{
	try {
		guarded();
	} catch (const std::exception &) {
		spin(CLOCKS_PER_SEC / 8);
	}
}

int main()
{
	catcher();
}
