#include "pipeline/time_range.h"

#include "perfdata/wait_sources.h"

/** From the first sample to the last. With `record --wall`, a wait may begin or end the recording.
 */
static struct pm_error *measure(struct pm_input *input, struct pm_time_range *out)
{
	PM_AUTO(pm_input) again = NULL;
	PM_AUTO(pm_reader) reader = NULL;
	if (!input->is_directory)
		PM_TRY(pm_input_make_seekable(input));
	PM_TRY(pm_input_reopen(input, &again));
	PM_TRY(pm_reader_open(again, &(struct pm_reader_options){ .file_order = true }, &reader));
	bool is_for_wall_time = pm_wait_sources_of(pm_reader_header(reader)).is_for_wall_time;
	*out = (struct pm_time_range){ .start_ns = UINT64_MAX };
	for (;;) {
		const struct pm_record *record;
		PM_TRY(pm_reader_next(reader, &record));
		if (!record)
			return NULL;
		bool counts = record->type == PM_RECORD_SAMPLE || record->type == PM_RECORD_AUX ||
			      record->type == PM_RECORD_ITRACE_START ||
			      (is_for_wall_time && record->type == PM_RECORD_SWITCH);
		if (!counts || !record->time_ns || record->time_ns >= PM_FIRST_FAKE_TIME_NS)
			continue;
		out->start_ns = PM_MIN(out->start_ns, record->time_ns);
		out->end_ns = PM_MAX(out->end_ns, record->time_ns);
	}
}

static uint64_t place(struct pm_time_range whole, enum pm_time_base base, uint64_t value)
{
	if (base == PM_TIME_IN_SHARES) {
		double share = (double)value / (double)PM_WHOLE_RECORDING;
		value = (uint64_t)(share * (double)(whole.end_ns - whole.start_ns) + 0.5);
	}
	return pm_saturating_add(whole.start_ns, value);
}

struct pm_error *pm_filter_find_range(const struct pm_filter *filter, struct pm_input *input)
{
	if (!filter->has_time || filter->time_base == PM_TIME_ON_THE_CLOCK)
		return NULL;
	struct pm_time_range whole;
	PM_TRY(measure(input, &whole));
	if (whole.start_ns > whole.end_ns)
		return pm_error_new(PM_EEMPTY, "no sample has a time for --time; record with -T");
	const struct pm_time_range *given = &filter->given_range;
	struct pm_time_range *range = filter->range;
	*range = (struct pm_time_range){
		given->start_ns ? place(whole, filter->time_base, given->start_ns) : 0,
		place(whole, filter->time_base, given->end_ns),
	};
	/* As in perf, no sample is in two neighbouring shares. */
	if (filter->time_base == PM_TIME_IN_SHARES)
		range->end_ns = given->end_ns < PM_WHOLE_RECORDING ? range->end_ns - 1 : UINT64_MAX;
	return NULL;
}
