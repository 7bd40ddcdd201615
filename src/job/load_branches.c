#include "job/load_branches.h"

#include "pgo/post_link.h"
#include "pipeline/count_branches.h"

static struct pm_error *check_binaries_are_kept(const struct pm_job *job)
{
	const struct pm_search_options *search = &job->search;
	for (size_t i = 0; i < PM_MAX(search->binary_count, 1); i++) {
		const char *path = search->binary_count ? search->binaries[i] : search->vmlinux;
		if (path && pm_job_output_replaces(job, path))
			return pm_error_new(PM_EUSAGE,
					    "%s is the binary; give the output another name", path);
	}
	return NULL;
}

struct pm_error *pm_job_load_branches(struct pm_job *job, struct pm_context_counting *contexts,
				      struct pm_pgo *pgo, struct pm_compiler_profile *stored)
{
	*pgo = (struct pm_pgo){
		.options = { pm_job_text(job, "mapping", NULL),
			     pm_job_has(job, "ignore-build-id") },
		.search = &job->search,
		.binaries = job->pipeline.binaries,
		.notes = job->notes,
		.jobs = job->pipeline.jobs,
	};
	struct pm_branch_profile *branches = &pgo->branches;
	struct pm_load load = { .branches = branches, .compiler = stored, .consumer_count = 1 };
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
	if (!pm_branch_profile_is_empty(branches))
		PM_TRY(check_binaries_are_kept(job));
	if (!pm_branch_profile_is_empty(branches) || (stored && stored->compiler))
		return pm_branch_profile_sort(branches, job->pipeline.jobs);
	if (!pm_filter_is_empty(&job->pipeline.filter))
		return pm_job_nothing_passes();
	return pm_error_new(PM_EEMPTY,
			    "%s no samples; record for longer, with `perf record -b` or "
			    "`perfmill record --branches`",
			    job->inputs.count == 1 ? "the input holds" : "the inputs hold");
}

struct pm_error *pm_job_load_post_link(struct pm_job *job, const char *tool, struct pm_pgo *pgo)
{
	if (job->search.binary_count > 1)
		return pm_error_new(
			PM_EUSAGE, "a profile for %s is about one binary; give one --binary", tool);
	PM_TRY(pm_job_load_branches(job, NULL, pgo, NULL));
	PM_TRY(pm_post_link_count(pgo, tool));
	/* As an input, the binary is safe from being named as an output. */
	return pm_job_add_input(job, pgo->targets.items->path, 1);
}
