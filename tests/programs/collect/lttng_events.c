/* Sends nine numbered events to LTTng for each line of input. */
#include "commands.h"

#include <lttng/tracef.h>

int main(void)
{
	while (next_command()) {
		for (int i = 0; i < 9; i++)
			tracef("order %d", i);
	}
	return 0;
}
