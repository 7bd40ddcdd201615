#include "job/weights.h"

#include "base/activity.h"
#include "base/event_scope.h"
#include "base/text.h"
#include "perfdata/statistics.h"

PM_DEFINE_OPTIONS(pm_weighing, .sums_periods = false);

const struct pm_keyword pm_weights[] = { { "samples", false }, { "period", true }, { 0 } };

uint32_t pm_job_single_event(const struct pm_job *job, const struct pm_stack_profile *profile)
{
	const struct pm_stack_event *chosen =
		&profile->events.items[pm_stack_profile_main_event(profile)];
	bool is_wall = !chosen->is_bare &&
		       pm_text_equal(pm_stack_profile_text(profile, chosen->name), PM_WALL_EVENT);
	PM_SCOPED(pm_buffer) heading = { 0 };
	pm_buffer_printf(&heading,
			 "this output holds one event, %s; choose another with --event. Left out",
			 pm_stack_profile_text(profile, chosen->name));
	PM_VECTOR_EACH(event, &profile->events) {
		/* `wall` holds the time on the CPU and off it, so nothing is missing. */
		bool is_part = is_wall && pm_text_equal(pm_stack_profile_text(profile, event->unit),
							"nanoseconds");
		if (event != chosen && event->samples)
			pm_notes_item(job->notes, is_part ? PM_NOTE_DETAIL : PM_NOTE_WARNING,
				      pm_buffer_string(&heading), "%s",
				      pm_stack_profile_text(profile, event->name));
	}
	return (uint32_t)(chosen - profile->events.items);
}

/** Looks only at the sums of each stack, as pprof files and digests keep no single samples. */
static bool all_have_period(const struct pm_stack_profile *profile, uint32_t event, uint64_t period)
{
	for (uint32_t id = 0; id < profile->counts.count; id++) {
		const struct pm_stack_count *count = &profile->counts.items[id];
		if (count->period_sum != pm_saturating_multiply(count->samples, period) &&
		    profile->stacks.items[id].event == event)
			return false;
	}
	return true;
}

void pm_job_weigh_event(const struct pm_job *job, const struct pm_stack_profile *profile,
			uint32_t event, struct pm_weighing *weighing)
{
	const struct pm_stack_event *weighed = &profile->events.items[event];
	uint64_t mean = weighed->period_sum / PM_MAX(weighed->samples, 1);
	/* Waits are measured, not sampled, even if all happen to be equally long. */
	bool varies = !all_have_period(profile, event, mean) ||
		      (!weighed->is_bare &&
		       pm_event_name_is_of_waits(pm_stack_profile_text(profile, weighed->name)));
	weighing->period = varies || weighed->lacks_periods ? 0 : mean;
	if (varies && weighed->lacks_periods)
		pm_notes_item(
			job->notes, PM_NOTE_WARNING,
			"only some of the samples came with a period, so their shares are not "
			"comparable; print text with `perf script -F +period`. Event",
			"%s", pm_stack_profile_text(profile, weighed->name));
	else if (varies && !PM_WAS_GIVEN(job->settings, pm_weighing, sums_periods))
		weighing->sums_periods = true;
}

/** Whether a counter or a timer gives the periods. Those of a tracepoint may be anything. */
static bool is_counted(const struct pm_stack_profile *profile, const struct pm_stack_event *event)
{
	struct pm_event_scope name = pm_event_scope_of(pm_stack_profile_text(profile, event->name));
	const char *unit = pm_stack_profile_text(profile, event->unit);
	if (event->is_bare || memchr(name.stem, ':', name.stem_size))
		return false;
	return pm_text_equal(unit, "count") ||
	       (pm_text_equal(unit, "nanoseconds") &&
		(pm_text_starts_with(name.stem, "cpu") || pm_text_starts_with(name.stem, "task-")));
}

struct period_range {
	uint64_t least;
	uint64_t greatest;
};

struct pm_error *pm_job_check_periods(const struct pm_job *job,
				      const struct pm_stack_profile *profile)
{
	PM_AUTO_FREE struct period_range *ranges =
		calloc(profile->events.count + 1, sizeof(*ranges));
	PM_TRY_ALLOC(ranges);
	for (uint32_t id = 0; id < profile->counts.count; id++) {
		struct period_range *range = &ranges[profile->stacks.items[id].event];
		const struct pm_stack_count *count = &profile->counts.items[id];
		uint64_t mean = count->period_sum / PM_MAX(count->samples, 1);
		range->least = range->greatest ? PM_MIN(range->least, mean) : mean;
		range->greatest = PM_MAX(range->greatest, mean);
	}
	for (uint32_t id = 0; id < profile->events.count; id++) {
		const struct pm_stack_event *event = &profile->events.items[id];
		/* One period for all is the user's choice, however long. */
		if (ranges[id].least < ranges[id].greatest && is_counted(profile, event))
			pm_period_check(job->notes, pm_stack_profile_text(profile, event->name),
					!pm_text_equal(pm_stack_profile_text(profile, event->unit),
						       "count"),
					ranges[id].greatest, profile->duration_ns);
	}
	return NULL;
}
