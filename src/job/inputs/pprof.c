#include "format/pprof/read.h"
#include "job/stored_stacks.h"
#include "profile/select.h"

static enum pm_certainty recognize(const struct pm_input *input)
{
	return pm_pprof_recognizes(input) ? PM_LIKELY_THIS_KIND : PM_NOT_THIS_KIND;
}

/** In Go's heap profile of an interval, memory in use may fall while allocations only rise. */
static struct pm_error *drop_negative(const struct pm_job *job, const pm_event_ids *negative,
				      struct pm_stack_profile **part)
{
	const struct pm_filter *filter = &job->pipeline.filter;
	PM_AUTO(pm_stack_profile) all = PM_MOVE(*part);
	PM_AUTO_FREE bool *kept = malloc(all->events.count * sizeof(bool));
	PM_TRY_ALLOC(kept);
	memset(kept, true, all->events.count);
	PM_VECTOR_EACH(event, negative) {
		const char *name = pm_stack_profile_text(all, all->events.items[*event].name);
		kept[*event] = false;
		if (!pm_filter_takes_event_name(filter, name))
			continue;
		if (filter->events.count || negative->count >= all->events.count)
			return pm_error_new(PM_EUNSUPPORTED,
					    "%s has negative values, so it is a difference; give "
					    "the two profiles to `perfmill diff` instead",
					    name);
		pm_notes_item(job->notes, PM_NOTE_WARNING,
			      "left out columns with negative values, which are differences "
			      "(`perfmill diff` compares two profiles)",
			      "%s", name);
	}
	PM_TRY(pm_stack_profile_new(part));
	return pm_stack_profile_add_selected(*part, all,
					     &(struct pm_stack_selection){ .events = kept }, 1);
}

static struct pm_error *load_pprof(const struct pm_job *job, struct pm_input *input,
				   struct pm_load *load)
{
	PM_AUTO(pm_stack_profile) part = NULL;
	PM_TRY(pm_stack_profile_new(&part));
	PM_AUTO_FREE pm_event_ids negative = { 0 };
	PM_TRY(pm_pprof_read(input, part, &negative));
	if (negative.count)
		PM_TRY(drop_negative(job, &negative, &part));
	return pm_job_add_stored_stacks(job, load, part);
}

const struct pm_input_kind pm_input_pprof = {
	.description = "a pprof profile",
	.contents = PM_CONTENT_STACKS,
	.recognize = recognize,
	.merged_format = "pprof",
	.load = load_pprof,
};
