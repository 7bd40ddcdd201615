#include "perfdata/statistics.h"

#include "base/text.h"
#include "perfdata/off_cpu.h"

#include <inttypes.h>

/* Noise read as records could otherwise fill memory with made-up types. */
#define MAX_OTHER_TYPES 4096
/* The first period runs before the first sample: a second at the lowest rate. */
#define SLACK_NS (2 * PM_NS_PER_SECOND)
/* The fastest counter is that of issue slots, at about 8 in each of 5 cycles. */
#define MAX_EVENTS_PER_NS 64

static uint64_t period_of(const struct pm_record *record)
{
	const struct pm_event *event = record->event;
	struct pm_off_cpu_wait wait;
	if (pm_event_has_raw_waits(event) && pm_off_cpu_decode(record, &wait))
		return wait.duration_ns;
	bool has_period = event->period_at && event->period_at + 8U <= record->size;
	return has_period ? pm_load_u64(record->bytes + event->period_at, record->swap) :
			    pm_event_default_period(event);
}

static void count_sample(struct pm_statistics *statistics, struct pm_event_statistics *counts,
			 const struct pm_record *record)
{
	uint64_t period = period_of(record);
	counts->samples++;
	counts->period_sum = pm_saturating_add(counts->period_sum, period);
	counts->longest_period = PM_MAX(counts->longest_period, period);
	if (!record->time_ns || record->time_ns >= PM_FIRST_FAKE_TIME_NS)
		return;
	if (!statistics->first_sample_ns || record->time_ns < statistics->first_sample_ns)
		statistics->first_sample_ns = record->time_ns;
	statistics->last_sample_ns = PM_MAX(statistics->last_sample_ns, record->time_ns);
}

static void count_loss(struct pm_statistics *statistics, struct pm_event_statistics *counts,
		       const struct pm_record *record)
{
	uint64_t *total = &counts->lost_samples;
	if (record->type == PM_RECORD_LOST)
		total = &statistics->lost_records;
	else if (record->misc & PM_MISC_LOST_BY_FILTER)
		total = &counts->filtered_samples;
	uint64_t lost;
	if (pm_record_lost(record, &lost))
		*total = pm_saturating_add(*total, lost);
}

static struct pm_error *count_other_type(struct pm_statistics *statistics, uint32_t type)
{
	struct pm_map *types = &statistics->by_other_type;
	if (types->count >= MAX_OTHER_TYPES && !pm_map_find(types, type))
		type = UINT32_MAX;
	struct pm_map_entry *entry = pm_map_entry(types, type);
	PM_TRY_ALLOC(entry);
	entry->number++;
	return NULL;
}

struct pm_error *pm_statistics_count(struct pm_statistics *statistics,
				     const struct pm_record *record)
{
	statistics->records++;
	if (record->type >= PM_RECORD_TYPE_COUNT)
		return count_other_type(statistics, record->type);
	statistics->by_type[record->type]++;
	if (!record->event) {
		statistics->unowned_samples += record->type == PM_RECORD_SAMPLE;
		return NULL;
	}
	if (record->event->index >= statistics->events.count)
		PM_TRY(PM_VECTOR_RESIZE(&statistics->events, record->event->index + 1));
	struct pm_event_statistics *counts = &statistics->events.items[record->event->index];
	if (record->type == PM_RECORD_SAMPLE)
		count_sample(statistics, counts, record);
	else if (record->type == PM_RECORD_LOST || record->type == PM_RECORD_LOST_SAMPLES)
		count_loss(statistics, counts, record);
	else if (record->type == PM_RECORD_MMAP || record->type == PM_RECORD_MMAP2)
		statistics->incomplete_maps += (record->misc & PM_MISC_MAPS_TIMED_OUT) != 0;
	return NULL;
}

static void add_event(struct pm_event_statistics *sum, const struct pm_event_statistics *part)
{
	sum->samples += part->samples;
	sum->period_sum = pm_saturating_add(sum->period_sum, part->period_sum);
	sum->longest_period = PM_MAX(sum->longest_period, part->longest_period);
	sum->lost_samples = pm_saturating_add(sum->lost_samples, part->lost_samples);
	sum->filtered_samples = pm_saturating_add(sum->filtered_samples, part->filtered_samples);
}

void pm_statistics_add_samples(struct pm_statistics *statistics, const struct pm_event *event,
			       const struct pm_event_statistics *samples, uint64_t first_ns,
			       uint64_t last_ns)
{
	add_event(&statistics->events.items[event->index], samples);
	statistics->records += samples->samples;
	statistics->by_type[PM_RECORD_SAMPLE] += samples->samples;
	statistics->first_sample_ns = pm_earliest_ns(statistics->first_sample_ns, first_ns);
	statistics->last_sample_ns = PM_MAX(statistics->last_sample_ns, last_ns);
}

struct pm_error *pm_statistics_add(struct pm_statistics *sum, const struct pm_statistics *part)
{
	if (part->events.count > sum->events.count)
		PM_TRY(PM_VECTOR_RESIZE(&sum->events, part->events.count));
	for (size_t i = 0; i < part->events.count; i++)
		add_event(&sum->events.items[i], &part->events.items[i]);
	for (size_t type = 0; type < PM_RECORD_TYPE_COUNT; type++)
		sum->by_type[type] += part->by_type[type];
	sum->records += part->records;
	sum->lost_records = pm_saturating_add(sum->lost_records, part->lost_records);
	sum->unowned_samples += part->unowned_samples;
	sum->incomplete_maps += part->incomplete_maps;
	sum->first_sample_ns = pm_earliest_ns(sum->first_sample_ns, part->first_sample_ns);
	sum->last_sample_ns = PM_MAX(sum->last_sample_ns, part->last_sample_ns);
	return NULL;
}

void pm_statistics_clear(struct pm_statistics *statistics)
{
	pm_statistics_fini(statistics);
	*statistics = (struct pm_statistics){ 0 };
}

struct pm_event_statistics pm_statistics_of_event(const struct pm_statistics *statistics,
						  const struct pm_event *event)
{
	if (event->index >= statistics->events.count)
		return (struct pm_event_statistics){ 0 };
	return statistics->events.items[event->index];
}

uint64_t pm_statistics_lost(const struct pm_statistics *statistics)
{
	uint64_t lost_samples = 0;
	PM_VECTOR_EACH(event, &statistics->events)
		lost_samples = pm_saturating_add(lost_samples, event->lost_samples);
	return PM_MAX(lost_samples, statistics->lost_records);
}

static void report_unknown(struct pm_notes *notes, uint64_t type, uint64_t count)
{
	/* simpleperf's own records hold nothing that a profile needs. */
	bool is_simpleperf = type > PM_RECORD_FIRST_SIMPLEPERF_TYPE &&
			     type < PM_RECORD_FIRST_SIMPLEPERF_TYPE + 64;
	if (is_simpleperf)
		pm_notes_count(notes, PM_NOTE_DETAIL, count,
			       "skipped {count} simpleperf record{s}");
	else
		pm_notes_count(
			notes, PM_NOTE_WARNING, count,
			"skipped {count} record{s} of unknown type (`perfmill info` lists them)");
}

void pm_statistics_report(const struct pm_statistics *statistics, struct pm_notes *notes)
{
	uint64_t lost = pm_statistics_lost(statistics);
	double all = (double)lost + (double)statistics->by_type[PM_RECORD_SAMPLE];
	if (lost)
		pm_notes_count(notes, PM_NOTE_DAMAGE, lost,
			       "the kernel lost {count} sample{s} (%.1f%% of all); record with a "
			       "larger buffer (-m) or a lower rate (-F)",
			       100 * (double)lost / all);
	pm_notes_count(notes, PM_NOTE_WARNING, statistics->by_type[PM_RECORD_THROTTLE],
		       "the kernel throttled sampling {count} time{s}, so some time is missing; "
		       "record at a lower rate (-F)");
	pm_notes_count(notes, PM_NOTE_DAMAGE, statistics->unowned_samples,
		       "skipped {count} sample{s} whose id belongs to no event");
	pm_notes_count(
		notes, PM_NOTE_WARNING, statistics->incomplete_maps,
		"perf gave up listing the mappings of a process {count} time{s}, so some frames "
		"lack names; record with a larger --proc-map-timeout");
	for (uint32_t type = 0; type < PM_RECORD_TYPE_COUNT; type++) {
		if (!pm_record_type_name(type))
			report_unknown(notes, type, statistics->by_type[type]);
	}
	PM_MAP_EACH(entry, &statistics->by_other_type)
		report_unknown(notes, entry->key, entry->number);
}

void pm_period_check(struct pm_notes *notes, const char *name, bool counts_time, uint64_t period,
		     uint64_t span_ns)
{
	uint64_t needed_ns = counts_time ? period : period / MAX_EVENTS_PER_NS;
	if (needed_ns > pm_saturating_add(span_ns, SLACK_NS))
		pm_notes_item(notes, PM_NOTE_DAMAGE,
			      "a sample claims a period longer than the whole recording, which "
			      "distorts all shares; count samples instead (convert or diff with "
			      "--weight samples, report with -n). Event",
			      "%s", name);
}

void pm_statistics_check_periods(const struct pm_statistics *statistics,
				 const struct pm_header *header, struct pm_notes *notes)
{
	PM_VECTOR_EACH(entry, &header->events) {
		const struct pm_event *event = *entry;
		uint64_t period = pm_statistics_of_event(statistics, event).longest_period;
		/* One period for all is the user's choice, however long. */
		if (period != pm_event_default_period(event) &&
		    event->attr.type != PM_EVENT_TRACEPOINT &&
		    !pm_text_equal(event->name, "offcpu-time"))
			pm_period_check(notes, event->name, pm_event_counts_time(event), period,
					statistics->last_sample_ns - statistics->first_sample_ns);
	}
}

void pm_statistics_fini(struct pm_statistics *statistics)
{
	pm_map_fini(&statistics->by_other_type);
	PM_VECTOR_FINI(&statistics->events);
}
