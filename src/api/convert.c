#include "job/convert.h"

#include "api/caller.h"
#include "job/input_list.h"

const char *pm_version(void)
{
	return PM_VERSION;
}

struct pm_error *pm_convert(const char *const *inputs, size_t input_count, const char *output,
			    const struct pm_options *options)
{
	PM_SCOPED(pm_caller) caller = { 0 };
	PM_TRY(pm_caller_init(&caller, options));
	for (size_t i = 0; i < input_count; i++)
		PM_TRY(pm_job_add_input(caller.job, inputs[i], 1));
	PM_TRY(pm_job_expand_inputs(caller.job));
	if (!caller.job->inputs.count || !output)
		return pm_error_new(PM_EUSAGE, "pm_convert needs an input and an output");
	PM_TRY(pm_job_set(caller.job, "output", output));
	PM_TRY(pm_job_prepare(caller.job));
	return pm_job_convert(caller.job);
}
