#include "format/digest/digest.h"

#include "job/convert.h"
#include "job/load_digest.h"
#include "job/stored_stacks.h"
#include "object/kernel/addresses.h"
#include "pipeline/count_branches.h"
#include "profile/select.h"

/** Fills in the stacks and the branches of one input in a single pass over it. */
static struct pm_error *add_input(struct pm_job *job, const struct pm_job_input *listed,
				  struct pm_stack_profile *stacks, struct pm_branch_set *branches)
{
	PM_AUTO(pm_input) input = NULL;
	const struct pm_input_kind *kind;
	PM_TRY(pm_job_open_input(job, listed->path, &input, &kind));
	struct pm_load load = { .stacks = stacks, .weight = listed->weight };
	if (pm_digest_recognizes(input))
		return pm_error_wrap(pm_job_load_digest(job, input, &load, branches), "%s",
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
	return pm_branch_set_add(branches, &part, 1);
}

/** Leaves the stacks that pass through one binary, and its own branches. */
static struct pm_error *keep_binary(const struct pm_build_id *build_id,
				    struct pm_stack_profile **stacks,
				    struct pm_branch_set *branches)
{
	PM_AUTO(pm_stack_profile) all = PM_MOVE(*stacks);
	PM_AUTO_FREE bool *modules = calloc(all->modules.modules.count + 1, sizeof(bool));
	PM_TRY_ALLOC(modules);
	PM_VECTOR_EACH(module, &all->modules.modules)
		modules[module->index] = pm_build_id_matches(&module->build_id, build_id);
	PM_TRY(pm_stack_profile_new(stacks));
	const struct pm_stack_selection selection = { .modules = modules };
	PM_TRY(pm_stack_profile_add_selected(*stacks, all, &selection, 1));
	return pm_branch_set_keep_binary(branches, build_id);
}

static struct pm_error *check_not_empty(struct pm_job *job, struct pm_stack_profile *stacks,
					const struct pm_branch_set *branches)
{
	/* On an empty profile that names nothing, and only words the error. */
	return stacks->counts.count || branches->parts.count ? NULL :
							       pm_job_finish_stacks(job, stacks);
}

static struct pm_error *write_digest(struct pm_job *job)
{
	const char *only = pm_job_text(job, "only-build-id", NULL);
	struct pm_build_id build_id;
	if (only && (!pm_build_id_parse(only, &build_id) || !build_id.size))
		return pm_error_new(PM_EUSAGE, "--only-build-id takes hexadecimal digits, not '%s'",
				    only);
	PM_AUTO(pm_stack_profile) stacks = NULL;
	PM_TRY(pm_stack_profile_new(&stacks));
	PM_SCOPED(pm_branch_set) branches = { 0 };
	PM_VECTOR_EACH(listed, &job->inputs)
		PM_TRY(add_input(job, listed, stacks, &branches));
	PM_TRY(check_not_empty(job, stacks, &branches));
	PM_TRY(pm_job_note_absent_labels(job, stacks));
	if (only)
		PM_TRY(keep_binary(&build_id, &stacks, &branches));
	if (!stacks->counts.count && !branches.parts.count)
		return pm_error_new(PM_EEMPTY,
				    "no sample is in the binary with build id %s; `perfmill dump` "
				    "lists the binaries of a digest",
				    only);
	PM_SCOPED(pm_buffer) bytes = { 0 };
	PM_TRY(pm_digest_write(stacks, &branches, &bytes));
	return pm_job_save(job, &bytes);
}

static const struct pm_flag flags[] = {
	{ "only-build-id", 0, "HEX", "keep only what passes through this binary in a digest" },
	{ 0 },
};

const struct pm_output_format pm_output_digest = {
	.name = "digest",
	.read_by = "perfmill, to merge and to symbolize later",
	.endings = { ".pmd" },
	.is_binary = true,
	.flags = flags,
	.write = write_digest,
};
