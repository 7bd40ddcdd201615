#include "job/single_event.h"

uint32_t pm_job_single_event(const struct pm_job *job, const struct pm_stack_profile *profile)
{
	const struct pm_stack_event *chosen =
		&profile->events.items[pm_stack_profile_main_event(profile)];
	PM_SCOPED(pm_buffer) heading = { 0 };
	pm_buffer_printf(&heading,
			 "this output holds one event, %s; choose another with --event. Left out",
			 pm_stack_profile_text(profile, chosen->name));
	PM_VECTOR_EACH(event, &profile->events) {
		if (event != chosen && event->samples)
			pm_notes_item(job->notes, PM_NOTE_WARNING, pm_buffer_string(&heading), "%s",
				      pm_stack_profile_text(profile, event->name));
	}
	return (uint32_t)(chosen - profile->events.items);
}
