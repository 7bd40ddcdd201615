/* The .NET runtime's events that PerfView reads from CTF, with the names and fields of LTTng's. */
#ifndef PM_PERFVIEW_RUNTIME_LAYOUTS_H
#define PM_PERFVIEW_RUNTIME_LAYOUTS_H

#include "format/nettrace.h"

#define PM_RUNTIME_PROVIDER "Microsoft-Windows-DotNETRuntime"

/**
 * Each field is a letter and a name: b, h, w and q are unsigned integers of 1, 2, 4 and 8 bytes, i
 * is a signed one of 4, p a pointer, d a double and s a string. LTTng has room for ten fields only,
 * so the runtime gives it larger events, and those with arrays, as one run of bytes.
 */
struct pm_runtime_layout {
	uint16_t id;
	uint8_t version;
	const char *name;
	const char *fields; /* NULL for a run of bytes */
};

/**
 * A later version of an event only adds fields at the end, and PerfView drops the versions that it
 * has not heard of. So this gives the newest that it knows and that is not newer than @kind, with
 * LTTng's name for the provider. NULL if there is none.
 */
const struct pm_runtime_layout *pm_runtime_layout_find(const struct pm_nettrace_kind *kind,
						       const char **out_provider);

#endif
