#include "format/digest/digest.h"

#include "job/format.h"
#include "profile/select.h"

struct digest_options {
	struct pm_build_id only; /* empty for all binaries */
};

static PM_DEFINE_OPTIONS(digest_options, .only.size = 0);

static struct pm_error *read_build_id(const struct pm_flag_value *value)
{
	struct pm_build_id *id = value->field;
	return pm_build_id_parse(value->text, id) && id->size ?
		       NULL :
		       pm_flag_refuse(value, "hexadecimal digits");
}

/** Adds the stacks that pass through one binary to @kept, and leaves only its own branches. */
static struct pm_error *keep_binary(const struct pm_build_id *id,
				    const struct pm_stack_profile *all,
				    struct pm_stack_profile *kept, struct pm_branch_set *branches)
{
	PM_AUTO_FREE bool *modules = calloc(all->modules.modules.count + 1, sizeof(bool));
	PM_TRY_ALLOC(modules);
	PM_VECTOR_EACH(module, &all->modules.modules)
		modules[module->index] = pm_build_id_matches(&module->build_id, id);
	const struct pm_stack_selection selection = { .modules = modules };
	PM_TRY(pm_stack_profile_add_selected(kept, all, &selection, 1));
	PM_TRY(pm_branch_set_keep_binary(branches, id));
	if (!kept->counts.count && !branches->parts.count)
		return pm_error_new(PM_EEMPTY,
				    "no sample is in the binary with build id %s; `perfmill dump` "
				    "lists the binaries of a digest",
				    pm_build_id_text(id).hex);
	return NULL;
}

static struct pm_error *write_digest(const struct pm_job *job, struct pm_stack_profile *stacks,
				     struct pm_branch_set *branches, struct pm_output *output)
{
	const struct pm_build_id *only = &PM_OPTIONS(job->settings, digest_options)->only;
	PM_AUTO(pm_stack_profile) kept = NULL;
	if (only->size) {
		PM_TRY(pm_stack_profile_new(&kept));
		PM_TRY(keep_binary(only, stacks, kept, branches));
	}
	PM_SCOPED(pm_buffer) bytes = { 0 };
	PM_TRY(pm_digest_write(kept ? kept : stacks, branches, &bytes));
	return pm_output_flush(output, &bytes);
}

static const struct pm_flag flags[] = {
	{ "only-build-id", 0, "HEX", "keep only what passes through this binary in a digest",
	  PM_AS_CUSTOM(digest_options, only, read_build_id) },
	{ 0 },
};

const struct pm_output_format pm_output_digest = {
	.name = "digest",
	.read_by = "perfmill, to merge and to symbolize later",
	.endings = { ".pmd" },
	.is_binary = true,
	.flags = flags,
	.write_counts = write_digest,
};
