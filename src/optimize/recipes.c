#include "optimize/recipes.h"

#include "base/text.h"
#include "optimize/layout.h"
#include "optimize/step.h"
#include "optimize/training.h"
#include "os/program.h"
#include "pgo/use_hint.h"

#include <unistd.h>

#define PROBES_FLAG "-fpseudo-probe-for-profiling"

const char *pm_recipe_name(enum pm_recipe recipe)
{
	static const char *const names[] = { "lines", "probes", "propeller", "bolt" };
	return names[recipe];
}

/** The 95 of Rust 1.95, or 0. The names of rustc's flags depend on it. */
static unsigned ask_rustc_minor(void)
{
	PM_SCOPED(pm_buffer) printed = { 0 };
	pm_error_free(pm_program_run(&(struct pm_program){ PM_WORDS("rustc", "-V") }, &printed));
	const char *version = strstr(pm_buffer_string(&printed), "rustc 1.");
	uint64_t minor = 0;
	if (version && pm_text_skip(&version, "rustc 1."))
		pm_text_scan_u64(&version, 10, &minor);
	return (unsigned)minor;
}

/** What both the recorded and the final build need, for counts to find their way back. */
static void add_debug_flags(struct pm_loop *loop, struct pm_build *build, enum pm_built_by compiler,
			    bool has_probes)
{
	if (compiler == PM_BY_GCC)
		pm_build_add(loop, build, compiler, PM_WORDS("-g"));
	else if (compiler == PM_BY_CLANG)
		pm_build_add(
			loop, build, compiler,
			PM_WORDS("-g", has_probes ? PROBES_FLAG : "-fdebug-info-for-profiling"));
	else if (compiler == PM_BY_RUSTC)
		pm_build_add(loop, build, compiler,
			     PM_WORDS("-Cdebuginfo=1", "-Csymbol-mangling-version=v0",
				      pm_rustc_discriminator_flag(ask_rustc_minor())));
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
				    enum pm_built_by compiler, struct pm_candidate *candidate)
{
	static const char *const names[] = { "gcc.gcov", "clang.prof", "rustc.prof", "go.pgo" };
	const struct pm_project_binary *busiest = busiest_by(&training->survey, compiler);
	const char *const use_flags[] = { "-fauto-profile", "-fprofile-sample-use",
					  pm_rustc_use_flag(busiest->rustc_minor), "-pgo" };
	bool has_probes = compiler == PM_BY_CLANG && busiest->has_probes;
	const char *name = has_probes ? "clang-probes.prof" : names[compiler];
	const char *path = pm_loop_scratch_path(loop, name);
	PM_TRY(pm_training_convert(loop, training, compiler, NULL, PM_WORDS("-o", path)));
	candidate->new_profiles[compiler] = path;
	path = pm_loop_text(loop, "%s/%s", loop->folder, name);
	struct pm_build *build = &candidate->build;
	add_debug_flags(loop, build, compiler, has_probes);
	pm_build_add(loop, build, compiler,
		     PM_WORDS(pm_loop_text(loop, "%s=%s", use_flags[compiler], path)));
	const char *companion = pm_gcc_companion_flag(busiest->gcc_major);
	if (compiler == PM_BY_GCC && companion)
		pm_build_add(loop, build, compiler, PM_WORDS(companion));
	build->profiles[compiler] = path;
	candidate->compilers |= 1U << compiler;
	candidate->has_probes |= has_probes;
	return NULL;
}

static struct pm_error *add_profiles(struct pm_loop *loop, const struct pm_training *training,
				     struct pm_candidate *out)
{
	*out = (struct pm_candidate){ 0 };
	pm_loop_say(loop, "making the profile");
	for (enum pm_built_by compiler = 0; compiler < PM_BY_COUNT; compiler++) {
		if (pm_survey_has(&training->survey, compiler))
			PM_TRY(add_profile(loop, training, compiler, out));
	}
	out->name = pm_recipe_name(out->has_probes ? PM_RECIPE_PROBES : PM_RECIPE_LINES);
	return NULL;
}

struct pm_error *pm_recipe_from_recordings(struct pm_loop *loop, struct pm_candidate *out)
{
	PM_SCOPED(pm_training) training = { 0 };
	PM_TRY(pm_training_load(loop, &training));
	return add_profiles(loop, &training, out);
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

static struct pm_error *build_for_recording(struct pm_loop *loop, bool has_probes)
{
	struct pm_build build = { .keeps_symbols = true };
	for (enum pm_built_by compiler = 0; compiler < PM_BY_COUNT; compiler++)
		add_debug_flags(loop, &build, compiler, has_probes);
	/* Two calls that the optimizer merges lose their probes, and with them their targets. */
	if (has_probes)
		pm_build_add(loop, &build, PM_BY_CLANG,
			     PM_WORDS("-mllvm", "-simplifycfg-sink-common=false", "-mllvm",
				      "-simplifycfg-hoist-common=false", "-mllvm",
				      "-enable-tail-merge=false"));
	pm_loop_say(loop, "building with %s", has_probes ? "probes" : "debug info");
	return pm_build_run(loop, &build);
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
	PM_TRY(build_for_recording(loop, has_probes));
	uint64_t trained_at_ns = pm_next_file_time_ns();
	PM_TRY(pm_training_record(loop, &training));
	if (has_probes && !pm_survey_has(&training.survey, PM_BY_CLANG))
		return pm_error_new(PM_EUNSUPPORTED, "probes need Clang; set CC and CXX");
	PM_TRY(add_profiles(loop, &training, out));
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
