/* What a collection is to record. */
#ifndef PM_COLLECT_COMMON_OPTIONS_H
#define PM_COLLECT_COMMON_OPTIONS_H

#include "base/string_list.h"
#include "collect/common/presets.h"

/** An EventPipe provider, such as an EventSource. */
struct pm_provider {
	const char *name;
	uint64_t keywords;
	uint32_t level;
};

/** Strings and lists are borrowed. */
struct pm_collect_options {
	PM_VECTOR(int32_t) pids; /* none: the whole system */
	uint64_t duration_s;	 /* 0: until it is stopped */

	/* For the recorder. */
	const char *without_samples; /* the flag that turned CPU samples off, or NULL */
	uint64_t frequency_hz;
	size_t ring_pages;
	bool has_scheduler_events;
	bool has_hardware_events;
	bool has_faults;
	bool copies_files;
	pm_string_list tracepoints;
	pm_string_list probes; /* [PATH:]PROVIDER:NAME, with wildcards */

	/* For the runtimes. */
	struct pm_event_choice selection;
	PM_VECTOR(struct pm_provider) providers;
	bool without_eventpipe;
	bool without_lttng;
};

static inline void pm_collect_options_fini(struct pm_collect_options *options)
{
	pm_event_choice_fini(&options->selection);
}

#endif
