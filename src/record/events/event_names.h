/* From an event's name, as perf or libpfm4 spells it, to what the kernel is asked for. */
#ifndef PM_RECORD_EVENTS_EVENT_NAMES_H
#define PM_RECORD_EVENTS_EVENT_NAMES_H

#include "record/events/pmus.h"

#define PM_MAX_PRECISION 3

struct pm_named_event {
	/* None for a taken-branch event of which this processor has no kind. */
	struct pm_encodings encodings;
	const char *stem;  /* the name without modifiers such as ":u" */
	const char *label; /* from a name= term, or NULL */
	bool is_hardware;
	bool counts_branches;
	bool misses_cores;	  /* some type of core does not count it */
	bool names_pmu;		  /* as "cpu_core/cycles/" does */
	bool takes_any_precision; /* ":P" */
	bool chooses_guest;	  /* ":G" or ":H" */
};

/**
 * Fills in @out, with strings in @arena. @attr gets the first encoding, and the exclusions,
 * precision and rate that the name asks for.
 */
struct pm_error *pm_event_name_parse(const char *name, struct pm_arena *arena,
				     struct perf_event_attr *attr, struct pm_named_event *out);
/** The length of @name without its modifiers. */
size_t pm_event_name_stem_length(const char *name);

#endif
