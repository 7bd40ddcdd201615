#include "job/load_branches.h"

#include "pipeline/count_branches.h"
#include "profile/compiler_profile.h"

struct pm_error *pm_job_load_branches(struct pm_job *job, struct pm_context_counting *contexts,
				      struct pm_branch_profile *branches,
				      struct pm_compiler_profile *source)
{
	struct pm_load load = { .branches = branches, .source = source, .consumer_count = 1 };
	PM_SCOPED(pm_branch_counting) counting = { .profile = branches, .weight = &load.weight };
	PM_TRY(pm_job_number(job, "repeat-stride", 1, UINT64_MAX, &counting.repeat_stride));
	struct pm_consumer consumers[2] = { pm_count_branches(&counting) };
	if (contexts) {
		contexts->weight = &load.weight;
		consumers[load.consumer_count++] = pm_count_contexts(contexts);
	}
	load.consumers = consumers;
	pm_job_note_idle(job, pm_stack_flags, "counts for compilers");
	PM_TRY(pm_job_load(job, &load));
	if (!pm_branch_profile_is_empty(branches) || (source && source->compiler))
		return pm_branch_profile_sort(branches, job->pipeline.jobs);
	if (!pm_filter_is_empty(&job->pipeline.filter))
		return pm_job_nothing_passes();
	return pm_error_new(PM_EEMPTY,
			    "%s no samples; record for longer, with `perf record -b` or "
			    "`perfmill record --branches`",
			    job->inputs.count == 1 ? "the input holds" : "the inputs hold");
}
