/* Counts of what a recording holds, taken as it is read. All zeros is empty. */
#ifndef PM_PERFDATA_STATISTICS_H
#define PM_PERFDATA_STATISTICS_H

#include "perfdata/header.h"

/** SAMPLE records as stored: group values are not expanded. */
struct pm_event_statistics {
	uint64_t samples;
	uint64_t period_sum;
	uint64_t longest_period;
	uint64_t lost_samples;
	uint64_t filtered_samples; /* dropped on purpose by a BPF filter */
};

struct pm_statistics {
	uint64_t records; /* a compressed record counts, and so does each one inside it */
	uint64_t by_type[PM_RECORD_TYPE_COUNT];
	struct pm_map by_other_type;		      /* higher types, to their counts */
	PM_VECTOR(struct pm_event_statistics) events; /* may be shorter than the header's list */
	uint64_t lost_records;			      /* as LOST records count them */
	uint64_t unowned_samples;		      /* their id names no event */
	uint64_t incomplete_maps;
	uint64_t first_sample_ns; /* 0 when no sample has a time */
	uint64_t last_sample_ns;
};

struct pm_error *pm_statistics_count(struct pm_statistics *statistics,
				     const struct pm_record *record);
/** Adds @samples of an @event that has been counted before. The times are those of real ones. */
void pm_statistics_add_samples(struct pm_statistics *statistics, const struct pm_event *event,
			       const struct pm_event_statistics *samples, uint64_t first_ns,
			       uint64_t last_ns);
/** @part has no records of other types. */
struct pm_error *pm_statistics_add(struct pm_statistics *sum, const struct pm_statistics *part);
void pm_statistics_clear(struct pm_statistics *statistics);
struct pm_event_statistics pm_statistics_of_event(const struct pm_statistics *statistics,
						  const struct pm_event *event);
/** The samples that the kernel dropped. A loss that is reported in two ways counts once. */
uint64_t pm_statistics_lost(const struct pm_statistics *statistics);
/** Notes losses, throttling and unknown records. */
void pm_statistics_report(const struct pm_statistics *statistics, struct pm_notes *notes);
/**
 * Notes as damage a @period of the event @name that is longer than the @span_ns from the first
 * sample to the last: it would outweigh all others. Not for tracepoints or blocked time.
 */
void pm_period_check(struct pm_notes *notes, const char *name, bool counts_time, uint64_t period,
		     uint64_t span_ns);
/** Does so for the longest period of each event. */
void pm_statistics_check_periods(const struct pm_statistics *statistics,
				 const struct pm_header *header, struct pm_notes *notes);
void pm_statistics_fini(struct pm_statistics *statistics);

#endif
