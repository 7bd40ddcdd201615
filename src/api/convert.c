#include "job/convert.h"

#include "api/client.h"
#include "job/input_list.h"

const char *pm_version(void)
{
	return PM_VERSION;
}

struct pm_error *pm_convert(const char *const *inputs, size_t input_count, const char *output,
			    const struct pm_options *options)
{
	PM_SCOPED(pm_client) client = { 0 };
	PM_TRY(pm_client_init(&client, options));
	for (size_t i = 0; i < input_count; i++)
		PM_TRY(pm_job_add_input(client.job, inputs[i], 1));
	PM_TRY(pm_job_expand_inputs(client.job));
	if (!client.job->inputs.count || !output)
		return pm_error_new(PM_EUSAGE, "pm_convert needs an input and an output");
	PM_TRY(pm_job_set(client.job, "output", output));
	PM_TRY(pm_job_prepare(client.job));
	return pm_job_convert(client.job);
}
