#include "base/text.h"
#include "job/format.h"
#include "job/output.h"
#include "job/profile_name.h"
#include "job/save_flame.h"
#include "job/source_flags.h"

#define PAGE_FLAGS                                                                     \
	{ "source", 0, NULL, "put the source text around sampled lines into the page", \
	  PM_AS_SWITCH(pm_flame_options, holds_source) },                              \
		PM_SOURCE_FLAGS,                                                       \
	{                                                                              \
		"no-timeline", 0, NULL, "leave the times of samples out of the page",  \
			PM_AS_SWITCH(pm_flame_options, lacks_timeline)                 \
	}

static bool is_picture(const struct pm_job *job)
{
	return pm_path_ends_with(job->output, ".svg");
}

static enum pm_time_detail wants_times(const struct pm_job *job)
{
	bool lacks_timeline = PM_OPTIONS(job->settings, pm_flame_options)->lacks_timeline;
	return is_picture(job) || lacks_timeline ? PM_NO_TIMES : PM_TIMES;
}

static void note_idle_flags(const struct pm_job *job)
{
	static const struct pm_flag page_flags[] = { PAGE_FLAGS, { 0 } };
	if (is_picture(job))
		pm_job_note_idle(job, page_flags, "an .svg file");
	else if (!PM_OPTIONS(job->settings, pm_flame_options)->holds_source)
		pm_job_note_idle(job, pm_source_flags, "a page without --source");
}

static struct pm_error *write_flame_graph(const struct pm_job *job,
					  struct pm_stack_profile *profile,
					  struct pm_output *output)
{
	const char *title = PM_OPTIONS(job->settings, pm_flame_options)->title;
	struct pm_weighing weighing = *PM_OPTIONS(job->settings, pm_weighing);
	note_idle_flags(job);
	if (is_picture(job)) {
		pm_job_weigh_event(job, profile, pm_job_single_event(job, profile), &weighing);
	} else {
		for (uint32_t event = 0; event < profile->events.count && !weighing.sums_periods;
		     event++)
			pm_job_weigh_event(job, profile, event, &weighing);
	}
	PM_SCOPED(pm_flame) flame = {
		.title = title ? title : pm_job_profile_name(job, profile),
		.weighs_periods = weighing.sums_periods,
		.wants_sites = !is_picture(job),
	};
	PM_TRY(pm_flame_init(&flame, profile));
	return pm_job_write_flame(job, &flame, output);
}

static const struct pm_flag flags[] = { PM_FLAME_FLAGS, PAGE_FLAGS, { 0 } };

const struct pm_output_format pm_output_flamegraph = {
	.name = "flamegraph",
	.read_by = "a browser",
	.endings = { ".html", ".svg" },
	.flags = flags,
	.write_stacks = write_flame_graph,
	.wants_times = wants_times,
};
