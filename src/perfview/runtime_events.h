/* Turns the .NET runtime's events from EventPipe into the CTF events that LTTng would have held. */
#ifndef PM_PERFVIEW_RUNTIME_EVENTS_H
#define PM_PERFVIEW_RUNTIME_EVENTS_H

#include "format/ctf.h"
#include "perfview/runtime_layouts.h"

#define PM_EVENTPIPE_PROVIDER "Microsoft-DotNETCore-EventPipe"

struct pm_runtime_trace {
	int32_t pid;
	const char *comm;

	/* Set by the conversion. */
	struct pm_nettrace_facts facts;
	uint64_t bookkeeping_events; /* that every trace has, and that tell nothing of the run */
	uint64_t converted;
	uint64_t collections;
};

/** Writes the nettrace @input as one stream of @ctf. */
struct pm_error *pm_runtime_events_convert(struct pm_input *input, struct pm_ctf *ctf,
					   struct pm_runtime_trace *trace);

#endif
