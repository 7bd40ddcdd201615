#include "optimize/survey.h"

#include "base/text.h"
#include "object/probes.h"
#include "object/source.h"
#include "os/clock.h"

#include <sys/stat.h>
#include <unistd.h>

#define MOST_TICK_MS 100

/**
 * Neither time serves alone. A new hard link moves a file's change time, and installers copy the
 * time of modification, some in whole seconds.
 */
bool pm_file_is_newer(const char *path, uint64_t time_ns)
{
	struct stat status;
	if (stat(path, &status) != 0)
		return false;
	uint64_t changed_ns = (uint64_t)status.st_ctim.tv_sec * PM_NS_PER_SECOND +
			      (uint64_t)status.st_ctim.tv_nsec;
	return changed_ns >= time_ns && status.st_mtime >= (time_t)(time_ns / PM_NS_PER_SECOND);
}

/** Files get their times from the coarse clock, which lags. */
uint64_t pm_next_file_time_ns(void)
{
	uint64_t now_ns = pm_clock_ns(CLOCK_REALTIME);
	for (int i = 0; i < MOST_TICK_MS && pm_clock_ns(CLOCK_REALTIME_COARSE) <= now_ns; i++)
		usleep(1000);
	return now_ns + 1;
}

static struct pm_error *find_compiler(const struct pm_target *target, struct pm_project_binary *out)
{
	struct pm_toolchain toolchain = { 0 };
	out->compiler = PM_BY_COUNT;
	if (!pm_source_is_available(target->binary))
		return NULL;
	PM_TRY(pm_toolchain_find(&target->counts, 0, &toolchain));
	if (pm_binary_is_by_go(target->binary))
		out->compiler = PM_BY_GO;
	else if (toolchain.rustc_minor)
		out->compiler = PM_BY_RUSTC;
	else if (toolchain.compiler)
		out->compiler = toolchain.compiler == PM_COMPILER_GCC ? PM_BY_GCC : PM_BY_CLANG;
	out->gcc_major = toolchain.gcc_major;
	out->rustc_minor = toolchain.rustc_minor;
	out->has_probes = pm_binary_has_probes(target->binary);
	return NULL;
}

static struct pm_error *add_target(struct pm_survey *survey, const struct pm_pgo *pgo,
				   struct pm_target *target)
{
	PM_AUTO(pm_error) error = pm_target_count(pgo, target);
	if (error)
		return pm_error_code(error) == PM_EEMPTY ? NULL : PM_MOVE(error);
	struct pm_project_binary added = { .id = pm_binary_id(target->binary),
					   .samples = target->counts.totals[PM_COUNT_ADDRESS] };
	PM_TRY(find_compiler(target, &added));
	PM_VECTOR_EACH(known, &survey->binaries) {
		if (pm_build_id_matches(&known->id, &added.id)) {
			known->samples += added.samples;
			known->compiler = PM_MIN(known->compiler, added.compiler);
			return NULL;
		}
	}
	PM_TRY_ALLOC(added.path = pm_arena_string(&survey->arena, target->path));
	PM_TRY_ALLOC(added.file = pm_arena_string(&survey->arena,
						  pm_binary_facts(target->binary)->path));
	return PM_VECTOR_PUSH(&survey->binaries, added);
}

/** A file that is gone was made for this run alone, as by `go run` or `go test`. */
static struct pm_error *find_new_binaries(struct pm_survey *survey, uint64_t built_at_ns,
					  struct pm_pgo *pgo)
{
	PM_TRY(pm_pgo_rank_modules(pgo));
	PM_VECTOR_EACH(total, &pgo->ranking) {
		const char *path = total->module->path;
		struct pm_found_binary found = { 0 };
		if (!total->count || total->module->kind != PM_MODULE_FILE)
			continue;
		if (pm_file_is_newer(path, built_at_ns) || access(path, F_OK) != 0)
			PM_TRY(pm_binaries_find(pgo->binaries, total->module, &found));
		else if (!survey->busiest_other)
			survey->busiest_other = pm_arena_string(&survey->arena, path);
		bool is_new = found.binary;
		PM_VECTOR_EACH(target, &pgo->targets)
			is_new &= target->binary != found.binary;
		if (is_new)
			PM_TRY(PM_VECTOR_PUSH(
				&pgo->targets,
				(struct pm_target){ path, pm_text_base_name(path), found.binary }));
	}
	return NULL;
}

static int compare_binaries(const void *left, const void *right)
{
	const struct pm_project_binary *a = left;
	const struct pm_project_binary *b = right;
	return a->samples == b->samples ? strcmp(a->path, b->path) :
					  PM_COMPARE(b->samples, a->samples);
}

struct pm_error *pm_survey_add(struct pm_survey *survey, const struct pm_survey_request *request,
			       struct pm_pgo *pgo)
{
	pgo->takes_several = true;
	PM_TRY(request->built_at_ns ? find_new_binaries(survey, request->built_at_ns, pgo) :
				      pm_pgo_find_targets(pgo));
	PM_VECTOR_EACH(target, &pgo->targets)
		PM_TRY(add_target(survey, pgo, target));
	PM_VECTOR_SORT(&survey->binaries, compare_binaries);
	memset(survey->samples, 0, sizeof(survey->samples));
	survey->usable_samples = 0;
	PM_VECTOR_EACH(binary, &survey->binaries) {
		survey->samples[binary->compiler] += binary->samples;
		survey->usable_samples += binary->compiler == PM_BY_COUNT ? 0 : binary->samples;
	}
	return NULL;
}

bool pm_survey_has(const struct pm_survey *survey, enum pm_built_by compiler)
{
	return pm_share_of(survey->samples[compiler], survey->usable_samples) > PM_NOTABLE_SHARE;
}

void pm_survey_fini(struct pm_survey *survey)
{
	PM_VECTOR_FINI(&survey->binaries);
	pm_arena_fini(&survey->arena);
	*survey = (struct pm_survey){ 0 };
}
