#include "record/doctor.h"

#include "job/command.h"
#include "job/output.h"

static const struct pm_flag flags[] = {
	{ "json", 0, NULL, "print JSON", PM_AS_JSON },
	{ "output", 0, "OUT", NULL, PM_AS_OUTPUT }, /* for callers of the library */
	{ 0 },
};

static struct pm_error *run(const struct pm_job *job)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	bool can_record = false;
	PM_TRY(pm_doctor_examine(job->settings->wants_json, &text, &can_record));
	PM_TRY(pm_job_save(job, &text));
	return can_record ? NULL :
			    pm_error_new(PM_EREFUSED, "nothing can be recorded here as it is");
}

const struct pm_command pm_command_doctor = {
	.name = "doctor",
	.summary = "Show what this machine can record, and how to unlock the rest",
	.usage = "[--json]",
	.examples = "  perfmill doctor\n",
	.operands = PM_OPERANDS_NONE,
	.flags = { flags },
	.run = run,
};
