#include "job/load_branches.h"

#include "job/output.h"
#include "job/pgo_flags.h"
#include "job/refit.h"
#include "pipeline/count_branches.h"

static struct pm_error *check_binaries_are_kept(const struct pm_job *job)
{
	const struct pm_search_options *search = &job->settings->search;
	for (size_t i = 0; i < PM_MAX(search->binary_count, 1); i++) {
		const char *path = search->binary_count ? search->binaries[i] : search->vmlinux;
		if (path && pm_path_would_replace(job->output, path))
			return pm_error_new(PM_EUSAGE,
					    "%s is the binary; give the output another name", path);
	}
	return NULL;
}

struct pm_error *pm_job_load_branches(const struct pm_job *job,
				      struct pm_context_counting *contexts, struct pm_pgo *pgo,
				      struct pm_compiler_profile *stored)
{
	const struct pm_branch_options *options = PM_OPTIONS(job->settings, pm_branch_options);
	*pgo = (struct pm_pgo){
		.options = options->target,
		.search = &job->settings->search,
		.binaries = job->pipeline.binaries,
		.notes = job->notes,
		.jobs = job->pipeline.jobs,
	};
	pgo->options.folder_count = job->settings->binaries.count - pgo->search->binary_count;
	if (pgo->options.folder_count)
		pgo->options.folders = job->settings->binaries.items + pgo->search->binary_count;
	struct pm_branch_profile *branches = &pgo->branches;
	PM_SCOPED(pm_refit) refit = { 0 };
	struct pm_load load = { .branches = branches,
				.compiler = stored,
				.refit = &refit,
				.consumer_count = 1,
				.needs_contexts = contexts };
	PM_SCOPED(pm_branch_counting) counting = { .profile = branches,
						   .weight = &load.weight,
						   .repeat_stride = options->repeat_stride };
	struct pm_consumer consumers[2] = { pm_count_branches(&counting) };
	if (contexts) {
		contexts->weight = &load.weight;
		consumers[load.consumer_count++] = pm_count_contexts(contexts);
	}
	load.consumers = consumers;
	pm_job_note_idle(job, pm_stack_flags, "counts for compilers");
	PM_TRY(pm_job_load(job, &load));
	if (PM_WAS_GIVEN(job->settings, pm_refit_options, old_binaries) && !refit.kind)
		return pm_error_new(PM_EUSAGE,
				    "--old-binary carries over a compiler profile; first "
				    "convert the recording with the old build as --binary");
	if (!pm_branch_profile_is_empty(branches))
		PM_TRY(check_binaries_are_kept(job));
	if (!pm_branch_profile_is_empty(branches) || (stored && stored->compiler))
		return pm_branch_profile_sort(branches, job->pipeline.jobs);
	if (pm_job_is_filtered(job))
		return pm_job_nothing_passes();
	return pm_error_new(PM_EEMPTY,
			    "%s no samples; record for longer, with `perf record -b` or "
			    "`perfmill record --branches`",
			    job->settings->inputs.count == 1 ? "the input holds" :
							       "the inputs hold");
}
