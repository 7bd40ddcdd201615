#include "job/load_digest.h"

#include "format/digest/digest.h"
#include "job/stored_stacks.h"

struct pm_error *pm_job_load_digest(struct pm_job *job, struct pm_input *input,
				    struct pm_load *load, struct pm_branch_set *branches)
{
	if (!pm_job_narrows_stacks(job))
		return pm_digest_read(input, load->weight, load->stacks, branches);
	const struct pm_filter *filter = &job->pipeline.filter;
	if (branches &&
	    (filter->comms.count || filter->pids.count || filter->tids.count || filter->has_time)) {
		if (!load->stacks)
			return pm_error_new(
				PM_EUNSUPPORTED,
				"a digest keeps counts for compilers by binary, not by "
				"thread or time; filter the recording that it was made from");
		pm_notes_add(
			job->notes, PM_NOTE_WARNING,
			"the counts for compilers were left out, as a digest does not keep them "
			"by thread");
		branches = NULL;
	}
	PM_AUTO(pm_stack_profile) stacks = NULL;
	PM_SCOPED(pm_branch_set) read = { 0 };
	if (load->stacks)
		PM_TRY(pm_stack_profile_new(&stacks));
	PM_TRY(pm_digest_read(input, 1, stacks, branches ? &read : NULL));
	PM_VECTOR_EACH(part, &read.parts) {
		if (pm_filter_takes_event_name(filter, part->event ? part->event : ""))
			PM_TRY(pm_branch_set_add(branches, part, load->weight));
	}
	return stacks ? pm_job_add_stored_stacks(job, load, stacks) : NULL;
}
