#include "job/load_digest.h"

#include "format/digest/digest.h"
#include "job/load_many.h"
#include "job/stored_stacks.h"
#include "object/kernel/addresses.h"
#include "pipeline/count_branches.h"

struct pm_error *pm_job_load_digest(const struct pm_job *job, struct pm_input *input,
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

/** Fills in the stacks and the branches of one input in a single pass over it. */
static struct pm_error *add_input(const struct pm_job *job, const struct pm_weighted_input *listed,
				  struct pm_input_sum sum)
{
	PM_AUTO(pm_input) input = NULL;
	const struct pm_input_kind *kind;
	PM_TRY(pm_job_open_input(job, listed->path, &input, &kind));
	struct pm_load load = { .stacks = sum.stacks, .weight = listed->weight };
	if (pm_digest_recognizes(input))
		return pm_error_wrap(pm_job_load_digest(job, input, &load, sum.branches), "%s",
				     input->name);

	PM_SCOPED(pm_branch_profile) part = { 0 };
	PM_SCOPED(pm_branch_counting) counting = {
		.profile = &part,
		.weight = &load.weight,
		.pins_modules = true,
	};
	const struct pm_consumer consumer = pm_count_branches(&counting);
	load.branches = &part;
	load.consumers = &consumer;
	load.consumer_count = 1;
	PM_TRY(pm_job_load_input(job, input, &load));
	PM_VECTOR_EACH(module, &part.modules.modules)
		*module = pm_kernel_moved(module);
	return pm_branch_set_add(sum.branches, &part, 1);
}

struct pm_error *pm_job_load_counts(const struct pm_job *job, struct pm_stack_profile *stacks,
				    struct pm_branch_set *branches)
{
	PM_TRY(pm_job_add_inputs(job, add_input, (struct pm_input_sum){ stacks, branches }));
	/* On an empty profile this names nothing, and only words the error. */
	if (!stacks->counts.count && !branches->parts.count)
		return pm_job_finish_stacks(job, stacks);
	return pm_job_note_absent_labels(job, stacks);
}
