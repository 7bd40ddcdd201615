#include "format/bolt.h"

#include "job/format.h"
#include "job/output.h"
#include "pgo/post_link.h"

static struct pm_error *write_profile(const struct pm_job *job, struct pm_pgo *pgo)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	PM_TRY(pm_post_link_count(pgo, "BOLT"));
	PM_TRY(pm_bolt_write(&pgo->targets.items->counts, &text));
	PM_TRY(pm_job_save(job, &text));
	pm_post_link_note_bolt(pgo, job->output);
	return NULL;
}

const struct pm_output_format pm_output_bolt = {
	.name = "bolt",
	.read_by = "perf2bolt --pa",
	.write_branches = write_profile,
};
