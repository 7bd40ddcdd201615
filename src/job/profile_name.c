#include "job/profile_name.h"

#include "base/text.h"

const char *pm_job_profile_name(const struct pm_job *job, const struct pm_stack_profile *profile)
{
	const char *path = NULL;
	uint64_t most = 0;
	PM_VECTOR_EACH(module, &profile->modules.modules) {
		uint64_t samples = profile->program_samples.items[module->index];
		if (module->kind == PM_MODULE_FILE &&
		    (samples > most ||
		     (samples == most && path && strcmp(module->path, path) < 0))) {
			path = module->path;
			most = samples;
		}
	}
	const char *name = pm_text_base_name(path ? path : pm_job_input_path(job));
	return *name && !pm_text_equal(name, "-") ? name : "Flame graph";
}
