#include "format/digest/digest.h"

#include "job/describe_digest.h"
#include "job/load_digest.h"
#include "job/output.h"

static enum pm_certainty recognize(const struct pm_input *input)
{
	return pm_digest_recognizes(input) ? PM_IS_THIS_KIND : PM_NOT_THIS_KIND;
}

static struct pm_error *load_digest(const struct pm_job *job, struct pm_input *input,
				    struct pm_load *load)
{
	if (load->needs_contexts)
		return pm_error_new(PM_EUNSUPPORTED,
				    "a digest keeps branches without their calling contexts; give "
				    "the recording that it was made from, or leave out --context");
	PM_SCOPED(pm_branch_set) branches = { 0 };
	PM_TRY(pm_job_load_digest(job, input, load, load->branches ? &branches : NULL));
	if (!load->stacks && !branches.parts.count && !pm_job_is_filtered(job))
		return pm_error_new(PM_EUNSUPPORTED,
				    "the digest has call stacks but no counts for compilers, as "
				    "when it is made from a pprof file; make it from a recording");
	PM_VECTOR_EACH(part, &branches.parts)
		PM_TRY(pm_branch_profile_merge(load->branches, part, 1));
	return NULL;
}

static struct pm_error *dump(const struct pm_job *job, struct pm_input *input)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(pm_job_describe_digest(job, input, &text));
	return pm_job_save(job, &text);
}

static const struct pm_flag dump_flags[] = {
	{ "json", 0, NULL, "describe a digest as JSON", PM_AS_JSON },
	{ 0 },
};

const struct pm_input_kind pm_input_digest = {
	.description = "a perfmill digest",
	.contents = PM_CONTENT_STACKS | PM_CONTENT_BRANCHES,
	.loads_apart = true,
	.recognize = recognize,
	.dump_flags = dump_flags,
	.merged_format = "digest",
	.load = load_digest,
	.dump = dump,
	.describe = pm_job_describe_digest,
};
