#include "optimize/recipes.h"

#include "base/text.h"
#include "optimize/carry.h"
#include "optimize/flags.h"
#include "optimize/layout.h"
#include "optimize/step.h"
#include "optimize/training.h"

#include <unistd.h>

const char *pm_recipe_name(enum pm_recipe recipe)
{
	static const char *const names[] = { "lines", "probes", "propeller", "bolt" };
	return names[recipe];
}

static const struct pm_project_binary *busiest_by(const struct pm_survey *survey,
						  enum pm_built_by compiler)
{
	const struct pm_project_binary *binary = survey->binaries.items;
	while (binary->compiler != compiler)
		binary++;
	return binary;
}

/** One profile serves all binaries of a compiler, since they may share object files. */
static struct pm_error *add_profile(struct pm_loop *loop, const struct pm_training *training,
				    enum pm_built_by compiler, enum pm_build_style style,
				    struct pm_candidate *candidate)
{
	static const char *const names[] = { "gcc.gcov", "clang.prof", "rustc.prof", "go.pgo" };
	const struct pm_project_binary *busiest = busiest_by(&training->survey, compiler);
	bool has_probes = compiler == PM_BY_CLANG && busiest->has_probes;
	const char *name = has_probes ? "clang-probes.prof" : names[compiler];
	const char *path = pm_loop_scratch_path(loop, name);
	PM_TRY(pm_training_convert(loop, training, compiler, NULL, PM_WORDS("-o", path)));
	candidate->new_profiles[compiler] = path;
	pm_flags_for_profile(loop, busiest, has_probes ? PM_STYLE_PROBES : style,
			     pm_loop_text(loop, "%s/%s", loop->folder, name), &candidate->build);
	candidate->compilers |= 1U << compiler;
	candidate->has_probes |= has_probes;
	return NULL;
}

static struct pm_error *add_profiles(struct pm_loop *loop, const struct pm_training *training,
				     enum pm_build_style style, struct pm_candidate *out)
{
	*out = (struct pm_candidate){ 0 };
	pm_loop_say(loop, "making the profile");
	for (enum pm_built_by compiler = 0; compiler < PM_BY_COUNT; compiler++) {
		if (pm_survey_has(&training->survey, compiler))
			PM_TRY(add_profile(loop, training, compiler, style, out));
	}
	out->name = pm_recipe_name(out->has_probes ? PM_RECIPE_PROBES : PM_RECIPE_LINES);
	return NULL;
}

struct pm_error *pm_recipe_from_recordings(struct pm_loop *loop, struct pm_candidate *out)
{
	PM_SCOPED(pm_training) training = { 0 };
	PM_TRY(pm_training_load(loop, &training));
	PM_TRY(add_profiles(loop, &training, PM_STYLE_LINES, out));
	return pm_carry_profiles(loop, &training.survey, out);
}

struct pm_error *pm_recipe_keep_profiles(struct pm_loop *loop, const struct pm_candidate *candidate)
{
	for (size_t i = 0; i < PM_BY_COUNT; i++) {
		const char *path = candidate->build.profiles[i];
		if (path)
			PM_TRY(pm_loop_keep(loop, candidate->new_profiles[i],
					    pm_text_base_name(path), &path));
	}
	return NULL;
}

static struct pm_error *build_in_style(struct pm_loop *loop, enum pm_build_style style)
{
	struct pm_build build = { .keeps_symbols = true };
	pm_flags_for_recording(loop, style, &build);
	return pm_build_run(loop, &build);
}

/**
 * A literal build can fail where the usual one works: a function may exist only when it is inlined,
 * -Werror may meet other warnings, and a newer compiler may lack one of the flags.
 */
static struct pm_error *build_for_recording(struct pm_loop *loop, enum pm_build_style *style)
{
	pm_loop_say(loop, "building with %s", *style == PM_STYLE_PROBES ? "probes" : "debug info");
	PM_AUTO(pm_error) error = build_in_style(loop, *style);
	if (!error || *style != PM_STYLE_LITERAL || !loop->has_failed_step || loop->is_stopped)
		return PM_MOVE(error);
	pm_loop_say(loop, "that failed; building again, without the flags that keep code in place");
	*style = PM_STYLE_LINES;
	return build_in_style(loop, *style);
}

/**
 * The busiest binary, if the build command wrote it and so has to write it again. Cargo rebuilds by
 * itself, and gives some files new names when it does.
 */
static const char *witness_of_rebuild(const struct pm_survey *survey, uint64_t trained_at_ns)
{
	const struct pm_project_binary *busiest = survey->binaries.items;
	bool is_from_build =
		access(busiest->path, F_OK) == 0 && !pm_file_is_newer(busiest->path, trained_at_ns);
	return is_from_build && busiest->compiler != PM_BY_RUSTC ? busiest->path : NULL;
}

static struct pm_error *guide_compilers(struct pm_loop *loop, bool has_probes,
					struct pm_candidate *out)
{
	PM_SCOPED(pm_training) training = { 0 };
	enum pm_build_style style = has_probes ? PM_STYLE_PROBES : PM_STYLE_LITERAL;
	PM_TRY(build_for_recording(loop, &style));
	uint64_t trained_at_ns = pm_next_file_time_ns();
	PM_TRY(pm_training_record(loop, &training));
	if (has_probes && !pm_survey_has(&training.survey, PM_BY_CLANG))
		return pm_error_new(PM_EUNSUPPORTED, "probes need Clang; set CC and CXX");
	PM_TRY(add_profiles(loop, &training, style, out));
	PM_TRY(pm_recipe_keep_profiles(loop, out));
	const char *witness = witness_of_rebuild(&training.survey, trained_at_ns);
	pm_loop_say(loop, "building with the profile");
	PM_TRY(pm_build_run(loop, &out->build));
	if (witness && access(witness, F_OK) == 0 && !pm_file_is_newer(witness, loop->built_at_ns))
		return pm_build_missed(witness);
	return NULL;
}

const char *pm_recipe_obstacle(struct pm_loop *loop, enum pm_recipe recipe, unsigned compilers)
{
	if (recipe == PM_RECIPE_LINES)
		return NULL;
	if (recipe == PM_RECIPE_BOLT)
		return compilers & 1U << PM_BY_GO ? "it cannot rewrite Go" : pm_bolt_obstacle(loop);
	if (compilers && !(compilers & 1U << PM_BY_CLANG))
		return "it needs Clang";
	return recipe == PM_RECIPE_PROPELLER ? pm_propeller_obstacle(loop) : NULL;
}

struct pm_error *pm_recipe_make(struct pm_loop *loop, enum pm_recipe recipe,
				const struct pm_candidate *best, struct pm_candidate *out)
{
	if (recipe <= PM_RECIPE_PROBES)
		return guide_compilers(loop, recipe == PM_RECIPE_PROBES, out);
	*out = (struct pm_candidate){
		.name = pm_loop_text(loop, "%s + %s", best->name, pm_recipe_name(recipe)),
		.build = best->build,
		.has_probes = best->has_probes,
	};
	return recipe == PM_RECIPE_BOLT ? pm_bolt_apply(loop, out) : pm_propeller_apply(loop, out);
}
