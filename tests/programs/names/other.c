#include "mix.h"

#define TIMES_4(code) code code code code

#ifdef WITH_UNUSED
/* Long enough that, left at address zero, it would cover the code that the linker keeps. */
void unused(void)
{
	TIMES_4(TIMES_4(TIMES_4(TIMES_4(TIMES_4(sink += inner(sink);)))))
}
#endif

unsigned long across(unsigned long value)
{
	return middle(value) ^ middle(sink);
}
