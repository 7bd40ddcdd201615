#include "base/text.h"
#include "job/format.h"
#include "job/output.h"
#include "job/save_flame.h"

/** The name of the busiest program, or else that of the first input. */
static const char *default_title(const struct pm_job *job, const struct pm_stack_profile *profile)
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

static struct pm_error *write_flame_graph(const struct pm_job *job,
					  struct pm_stack_profile *profile,
					  struct pm_output *output)
{
	const char *title = PM_OPTIONS(job->settings, pm_flame_options)->title;
	struct pm_weighing weighing = *PM_OPTIONS(job->settings, pm_weighing);
	if (pm_path_ends_with(job->output, ".svg")) {
		pm_job_weigh_event(job, profile, pm_job_single_event(job, profile), &weighing);
	} else {
		for (uint32_t event = 0; event < profile->events.count && !weighing.sums_periods;
		     event++)
			pm_job_weigh_event(job, profile, event, &weighing);
	}
	PM_SCOPED(pm_flame) flame = {
		.title = title ? title : default_title(job, profile),
		.weighs_periods = weighing.sums_periods,
	};
	PM_TRY(pm_flame_init(&flame, profile));
	return pm_job_write_flame(job, &flame, output);
}

static const struct pm_flag flags[] = { PM_FLAME_FLAGS, { 0 } };

const struct pm_output_format pm_output_flamegraph = {
	.name = "flamegraph",
	.read_by = "a browser",
	.endings = { ".html", ".svg" },
	.flags = flags,
	.write_stacks = write_flame_graph,
};
