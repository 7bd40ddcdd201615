/*
 * Vets a tracepoint's "print fmt" before libtraceevent sees it. That library trusts the kernel's
 * text, while ours comes from a file: its parser crashes on malformed expressions.
 */
#ifndef PM_INSPECT_TRACEPOINTS_PRINT_FORMAT_H
#define PM_INSPECT_TRACEPOINTS_PRINT_FORMAT_H

#include "inspect/tracepoints/trace_fields.h"

/** Whether it is a string and well-formed expressions of declared fields and known helpers. */
bool pm_print_format_is_sound(const struct pm_trace_fields *fields);

#endif
