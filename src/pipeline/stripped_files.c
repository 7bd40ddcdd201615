#include "pipeline/stripped_files.h"

#include "base/parallel.h"
#include "base/text.h"

#include <stdio.h>

#define NOTABLE_PERCENT 1
#define STACKS_PER_TASK 65536

struct survey {
	const struct pm_stack_profile *profile;
	pthread_mutex_t lock;
	uint64_t *unnamed_samples; /* by module */
	uint64_t samples;
};

static bool has_unnamed_code_in_files(const struct pm_stack_profile *profile)
{
	for (uint32_t id = 0; id < profile->lines.count; id++) {
		if (!pm_stack_profile_is_named(profile, id) &&
		    pm_stack_profile_module_of(profile, id)->kind == PM_MODULE_FILE)
			return true;
	}
	return false;
}

static struct pm_error *survey_stacks(void *context, size_t start, size_t end)
{
	struct survey *survey = context;
	const struct pm_stack_profile *profile = survey->profile;
	size_t module_count = profile->modules.modules.count;
	PM_AUTO_FREE uint64_t *unnamed = calloc(module_count, sizeof(*unnamed));
	PM_TRY_ALLOC(unnamed);
	uint64_t total = 0;
	for (size_t stack = start; stack < end; stack++) {
		uint64_t samples = profile->counts.items[stack].samples;
		uint32_t leaf = profile->stacks.items[stack].leaf;
		total = pm_saturating_add(total, samples);
		if (leaf == PM_NO_LOCATION || pm_stack_profile_is_named(profile, leaf))
			continue;
		uint32_t module = pm_stack_profile_location_at(profile, leaf)->module;
		unnamed[module] = pm_saturating_add(unnamed[module], samples);
	}
	pthread_mutex_lock(&survey->lock);
	survey->samples = pm_saturating_add(survey->samples, total);
	for (size_t i = 0; i < module_count; i++)
		survey->unnamed_samples[i] =
			pm_saturating_add(survey->unnamed_samples[i], unnamed[i]);
	pthread_mutex_unlock(&survey->lock);
	return NULL;
}

bool pm_path_is_distributions(const char *path)
{
	return (pm_text_starts_with(path, "/usr/") && !pm_text_starts_with(path, "/usr/local/")) ||
	       pm_text_starts_with(path, "/lib") || pm_text_starts_with(path, "/bin/") ||
	       pm_text_starts_with(path, "/sbin/");
}

static const char *remedy_for(const char *path)
{
	return pm_path_is_distributions(path) ?
		       "install its debug package, or set DEBUGINFOD_URLS" :
		       "give the unstripped file with --binary, or its debug file with --debug-dir";
}

struct pm_error *pm_note_stripped_files(const struct pm_stack_profile *profile,
					struct pm_binaries *binaries, struct pm_notes *notes,
					unsigned jobs)
{
	if (!has_unnamed_code_in_files(profile))
		return NULL;
	PM_AUTO_FREE uint64_t *unnamed = calloc(profile->modules.modules.count, sizeof(*unnamed));
	PM_TRY_ALLOC(unnamed);
	struct survey survey = { profile, PTHREAD_MUTEX_INITIALIZER, unnamed };
	PM_TRY(pm_parallel_for_ranges(jobs, profile->counts.count, STACKS_PER_TASK, survey_stacks,
				      &survey));
	PM_VECTOR_EACH(module, &profile->modules.modules) {
		double percent =
			100.0 * (double)unnamed[module->index] / (double)PM_MAX(survey.samples, 1);
		struct pm_found_binary found = { 0 };
		if (percent >= NOTABLE_PERCENT && module->kind == PM_MODULE_FILE)
			PM_TRY(pm_binaries_find(binaries, module, &found));
		if (!found.binary)
			continue;
		char heading[160];
		snprintf(heading, sizeof(heading), "samples fell in code that has no symbols (%s)",
			 remedy_for(module->path));
		pm_notes_item(notes, PM_NOTE_WARNING, heading, "%.0f%% in %s", percent,
			      module->path);
	}
	return NULL;
}
