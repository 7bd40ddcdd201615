#include "format/firefox/firefox.h"

#include "base/activity.h"
#include "base/event_scope.h"
#include "job/format.h"
#include "job/profile_name.h"
#include "job/weights.h"

static const char *name_of(const struct pm_stack_profile *profile, uint32_t event)
{
	return pm_stack_profile_text(profile, profile->events.items[event].name);
}

/** Waits and tracepoints are shown as markers, beside the samples of another event. */
static bool has_markers(const struct pm_stack_profile *profile, uint32_t event)
{
	struct pm_event_scope name = pm_event_scope_of(name_of(profile, event));
	return profile->timeline->samples && (memchr(name.stem, ':', name.stem_size) ||
					      pm_event_name_is_of_waits(name_of(profile, event)));
}

static uint32_t choose_event(const struct pm_job *job, const struct pm_stack_profile *profile)
{
	const struct pm_stack_event *events = profile->events.items;
	uint32_t chosen = pm_stack_profile_main_event(profile);
	bool is_wall = pm_text_equal(name_of(profile, chosen), PM_WALL_EVENT);
	for (uint32_t event = 0; event < profile->events.count && !is_wall; event++) {
		bool is_better = has_markers(profile, chosen) ||
				 events[event].position < events[chosen].position;
		if (events[event].samples && !has_markers(profile, event) && is_better &&
		    has_markers(profile, pm_stack_profile_main_event(profile)))
			chosen = event;
	}
	for (uint32_t event = 0; event < profile->events.count; event++) {
		bool is_in_wall = is_wall && strstr(name_of(profile, event), "-clock");
		if (event != chosen && events[event].samples && !has_markers(profile, event) &&
		    !is_in_wall)
			pm_notes_item(
				job->notes, PM_NOTE_WARNING,
				"a thread holds the samples of one event; choose another with "
				"--event. Left out",
				"%s", name_of(profile, event));
	}
	return chosen;
}

/** Both events have every wait. */
static uint32_t choose_wait_event(const struct pm_stack_profile *profile)
{
	for (uint32_t event = 0; event < profile->events.count; event++) {
		if (pm_event_name_is_of_waits(name_of(profile, event)))
			return event;
	}
	return UINT32_MAX;
}

static struct pm_error *write_firefox(const struct pm_job *job, struct pm_stack_profile *profile,
				      struct pm_output *output)
{
	struct pm_weighing weighing = *PM_OPTIONS(job->settings, pm_weighing);
	struct pm_firefox_options options = { pm_job_profile_name(job, profile),
					      choose_event(job, profile),
					      choose_wait_event(profile),
					      .jobs = job->pipeline.jobs };
	pm_job_weigh_event(job, profile, options.event, &weighing);
	options.sums_periods = weighing.sums_periods;
	if (!pm_stack_profile_is_timed(profile))
		pm_notes_add(job->notes, PM_NOTE_WARNING,
			     "samples without times are in a thread of their own, whose time axis "
			     "means nothing; for a timeline, give a recording that has times");
	return pm_firefox_write(profile, &options, output);
}

static struct pm_error *settle(struct pm_settings *settings)
{
	settings->pipeline.adds_all_waits = true;
	return NULL;
}

static enum pm_time_detail wants_times(const struct pm_job *job PM_UNUSED)
{
	return PM_TIMES_AND_MARKERS;
}

static const struct pm_flag flags[] = { PM_WEIGHT_FLAG, { 0 } };

const struct pm_output_format pm_output_firefox = {
	.name = "firefox",
	.read_by = "the Firefox Profiler",
	.endings = { ".json.gz" },
	.is_binary = true,
	.flags = flags,
	.settle = settle,
	.write_stacks = write_firefox,
	.wants_times = wants_times,
};
