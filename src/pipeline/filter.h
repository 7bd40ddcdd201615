/* Which samples a job is about. All zeros lets every sample through. */
#ifndef PM_PIPELINE_FILTER_H
#define PM_PIPELINE_FILTER_H

#include "base/string_list.h"
#include "perfdata/header.h"

/** Both ends are included. */
struct pm_time_range {
	uint64_t start_ns;
	uint64_t end_ns;
};

enum pm_time_base { PM_TIME_ON_THE_CLOCK, PM_TIME_FROM_THE_START, PM_TIME_IN_SHARES };

/** Shares are in billionths of a percent. */
#define PM_WHOLE_RECORDING UINT64_C(100000000000)

/** What it points to is borrowed. */
struct pm_filter {
	pm_string_list events;
	pm_string_list comms;
	PM_VECTOR(int32_t) pids;
	PM_VECTOR(int32_t) tids;
	bool has_time;
	enum pm_time_base time_base;
	struct pm_time_range given_range;
	/* On the clock of the recording that is being read: see pipeline/time_range.h. */
	struct pm_time_range *range;
};

bool pm_filter_is_empty(const struct pm_filter *filter);
bool pm_filter_takes_event(const struct pm_filter *filter, const struct pm_header *header,
			   const struct pm_event *event);
/** For one of filter->events. */
bool pm_filter_word_takes_event(const char *wanted, const struct pm_header *header,
				const struct pm_event *event);
/** For an event of a stored profile, whose name may end in "#2". */
bool pm_filter_takes_event_name(const struct pm_filter *filter, const char *name);
bool pm_filter_takes_thread(const struct pm_filter *filter, int32_t pid, int32_t tid,
			    const char *comm);

static inline bool pm_filter_takes_time(const struct pm_filter *filter, uint64_t time_ns)
{
	return !filter->has_time ||
	       (time_ns >= filter->range->start_ns && time_ns <= filter->range->end_ns);
}

#endif
