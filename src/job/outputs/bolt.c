#include "format/bolt.h"

#include "job/convert.h"
#include "job/load_branches.h"
#include "pgo/post_link.h"

static struct pm_error *write_profile(struct pm_job *job)
{
	PM_SCOPED(pm_pgo) pgo = { 0 };
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(pm_job_load_post_link(job, "BOLT", &pgo));
	PM_TRY(pm_bolt_write(&pgo.targets.items->counts, &text));
	PM_TRY(pm_job_save(job, &text));
	pm_post_link_note_bolt(&pgo, pm_job_text(job, "output", "-"));
	return NULL;
}

const struct pm_output_format pm_output_bolt = {
	.name = "bolt",
	.read_by = "perf2bolt --pa",
	.write = write_profile,
};
