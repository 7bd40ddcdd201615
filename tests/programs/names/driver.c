/* Needs no library, and has the sections of a kernel module. Linked, it stands in for vmlinux. */
#include "mix.h"

volatile unsigned long sink;

__attribute__((section(".init.text"))) void start_driver(void)
{
	sink = middle(sink) + middle(sink + 1);
}

__attribute__((section(".text.unlikely"), aligned(64))) void report_fault(void)
{
	sink = inner(sink);
}

void handle_interrupt(void)
{
	sink = middle(sink);
}
