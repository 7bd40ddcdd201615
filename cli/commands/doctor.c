#include "record/doctor.h"

#include "cli/command.h"

static const struct pm_flag doctor_flags[] = {
	{ "json", 0, NULL, "print JSON" },
	{ 0 },
};

static struct pm_error *run(struct invocation *invocation)
{
	if (invocation->argument_count)
		return pm_error_new(PM_EUSAGE, "takes no arguments, but got '%s'",
				    invocation->arguments[0]);
	PM_SCOPED(pm_buffer) text = { 0 };
	bool can_record = false;
	PM_TRY(pm_doctor_examine(pm_job_has(invocation->job, "json"), &text, &can_record));
	PM_TRY(pm_output_save("-", 0, &text));
	return can_record ? NULL :
			    pm_error_new(PM_EREFUSED, "nothing can be recorded here as it is");
}

const struct command command_doctor = {
	.name = "doctor",
	.summary = "Show what this machine can record, and how to unlock the rest",
	.usage = "[--json]",
	.examples = "  perfmill doctor\n",
	.operands = OPERANDS_COMMAND,
	.flags = { doctor_flags },
	.run = run,
};
