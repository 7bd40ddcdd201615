#include "job/refit.h"

#include "object/build_tree.h"
#include "object/probes.h"
#include "pgo/toolchain.h"

/* Between profiles only the hotter functions are compared, so that merging many stays fast. */
#define LEAST_COMPARED_SHARE 0.001

PM_DEFINE_OPTIONS(pm_refit_options, .old_binaries.count = 0);

void pm_refit_fini(struct pm_refit *refit)
{
	pm_shapes_fini(&refit->build);
	pm_shapes_fini(&refit->old_build);
	pm_shapes_fini(&refit->previous);
	free(refit->previous_name);
	*refit = (struct pm_refit){ 0 };
}

static bool passes(const struct pm_fit_report *report)
{
	return pm_fit_percent(report) >= PM_LEAST_FIT_PERCENT;
}

/** Each kind of profile has its own way to name functions. */
static void forget_other_kind(struct pm_refit *refit, const struct pm_compiler_profile *profile)
{
	unsigned traits = PM_TRAIT_PROBES | PM_TRAIT_HASHED_NAMES | PM_TRAIT_FLOW_SENSITIVE;
	unsigned kind = (profile->traits & traits) << 3 | (profile->gcov_version == 3) << 2 |
			profile->compiler;
	if (kind != refit->kind)
		pm_refit_fini(refit);
	refit->kind = kind;
}

static bool suits(struct pm_binary *binary, const struct pm_compiler_profile *profile)
{
	if (profile->traits & PM_TRAIT_PROBES)
		return pm_binary_has_probes(binary);
	return pm_binary_is_by_go(binary) == !profile->compiler && pm_binary_has_debug_info(binary);
}

/** A build tree has copies of one binary, such as libfoo.so and libfoo.so.1. */
static struct pm_error *add_folder(const struct pm_job *job, const char *folder,
				   const struct pm_compiler_profile *profile, pm_binary_list *out)
{
	PM_AUTO_FREE pm_binary_list found = { 0 };
	PM_TRY(pm_build_tree_list(folder, job->pipeline.binaries, &found));
	PM_VECTOR_EACH(binary, &found) {
		const struct pm_build_id *id = &pm_binary_facts(*binary)->build_id;
		bool is_new = true;
		PM_VECTOR_EACH(known, out)
			is_new &= !pm_build_id_matches(id, &pm_binary_facts(*known)->build_id);
		if (is_new && suits(*binary, profile))
			PM_TRY(PM_VECTOR_PUSH(out, *binary));
	}
	return NULL;
}

static struct pm_error *open_build(const struct pm_job *job, const pm_string_list *paths,
				   const struct pm_compiler_profile *profile, pm_binary_list *out)
{
	const struct pm_settings *settings = job->settings;
	size_t files = paths == &settings->binaries ? settings->search.binary_count : paths->count;
	for (size_t i = 0; i < files; i++) {
		struct pm_binary *binary;
		PM_TRY(pm_binaries_open(job->pipeline.binaries, paths->items[i], &binary));
		PM_TRY(PM_VECTOR_PUSH(out, binary));
	}
	for (size_t i = files; i < paths->count; i++)
		PM_TRY(add_folder(job, paths->items[i], profile, out));
	if (out->count)
		return NULL;
	return pm_error_new(PM_EEMPTY,
			    "no %s in %s has %s to compare the profile with; build with %s, and do "
			    "not strip",
			    profile->compiler ? "program or library" : "Go program", *paths->items,
			    profile->traits & PM_TRAIT_PROBES ? "probes" : "debug info",
			    profile->traits & PM_TRAIT_PROBES ? "-fpseudo-probe-for-profiling" :
								"debug info");
}

static struct pm_error *read_build(const struct pm_job *job, const pm_string_list *paths,
				   const struct pm_shape_options *options, struct pm_shapes *out)
{
	if (out->functions.count || !paths->count)
		return NULL;
	PM_SCOPED(pm_shapes) shapes = { 0 };
	PM_AUTO_FREE pm_binary_list binaries = { 0 };
	PM_TRY(open_build(job, paths, options->like, &binaries));
	PM_VECTOR_EACH(binary, &binaries)
		PM_TRY(pm_shapes_add_build(&shapes, *binary, options));
	pm_shapes_finish(&shapes);
	*out = shapes;
	shapes = (struct pm_shapes){ 0 };
	return NULL;
}

static struct pm_error *measure(struct pm_compiler_profile *profile, struct pm_shapes *build,
				double *out_percent)
{
	PM_SCOPED(pm_profile_fit) fit = { profile, build };
	PM_TRY(pm_profile_fit_test(&fit));
	*out_percent = pm_fit_percent(&fit.report);
	return NULL;
}

/** Of several inputs, some may be of the new build already. Their lines must not move. */
static struct pm_error *use_old_build(struct pm_refit *refit, struct pm_profile_fit *fit)
{
	double old_percent;
	double new_percent;
	PM_TRY(measure(fit->profile, &refit->old_build, &old_percent));
	PM_TRY(measure(fit->profile, &refit->build, &new_percent));
	if (new_percent > old_percent && new_percent >= PM_LEAST_FIT_PERCENT)
		return NULL;
	if (old_percent < PM_LEAST_FIT_PERCENT)
		return pm_error_new(
			PM_EREFUSED,
			"only %.1f%% of the profile fits --old-binary; give every binary "
			"that it was made from, or leave that flag out",
			old_percent);
	fit->old_build = &refit->old_build;
	return NULL;
}

struct pm_error *pm_refit_test(const struct pm_job *job, struct pm_refit *refit,
			       struct pm_profile_fit *fit)
{
	const pm_string_list *old = &PM_OPTIONS(job->settings, pm_refit_options)->old_binaries;
	const struct pm_shape_options options = { fit->profile, .has_columns = old->count };
	forget_other_kind(refit, fit->profile);
	PM_TRY(read_build(job, &job->settings->binaries, &options, &refit->build));
	PM_TRY(read_build(job, old, &options, &refit->old_build));
	fit->build = &refit->build;
	if (old->count)
		PM_TRY(use_old_build(refit, fit));
	return pm_profile_fit_test(fit);
}

static void note_stale(const struct pm_job *job, const char *name,
		       const struct pm_fit_report *report, const char *remedy)
{
	PM_SCOPED(pm_buffer) functions = { 0 };
	pm_fit_put_heaviest(report, &functions);
	if (!passes(report))
		pm_notes_add(job->notes, PM_NOTE_DAMAGE,
			     "%s is stale: only %.1f%% of it fits the binary, because of %s; %s",
			     name, pm_fit_percent(report), pm_buffer_string(&functions), remedy);
}

static void note_carried(const struct pm_job *job, const char *name,
			 const struct pm_fit_report *before, const struct pm_fit_report *after)
{
	if (after->lost < before->lost)
		pm_notes_add(job->notes, PM_NOTE_SUMMARY,
			     "carried %s over to the binary: %.1f%% fitted, and now %.1f%% does",
			     name, pm_fit_percent(before), pm_fit_percent(after));
}

/** Without the old build, a few moved lines may be the optimizer's doing, and are let be. */
static struct pm_error *guess_lines(const struct pm_job *job, const char *name,
				    const struct pm_profile_fit *first)
{
	PM_SCOPED(pm_profile_fit) fit = { first->profile, first->build };
	PM_TRY(pm_profile_fit_test(&fit));
	if (passes(&fit.report) || fit.after_carrying.lost >= fit.report.lost) {
		note_carried(job, name, &first->report, &fit.report);
		note_stale(job, name, &fit.report, "record again");
		return NULL;
	}
	note_stale(job, name, &fit.report,
		   "its lines were moved by a guess, so give --old-binary or record again");
	return pm_profile_fit_carry(&fit, PM_CARRY_LINES);
}

static struct pm_error *carry_to_binary(const struct pm_job *job, struct pm_refit *refit,
					const char *name, struct pm_compiler_profile *profile)
{
	PM_SCOPED(pm_profile_fit) fit = { profile };
	PM_AUTO(pm_error) error = pm_refit_test(job, refit, &fit);
	if (pm_error_code(error) == PM_EEMPTY &&
	    !PM_WAS_GIVEN(job->settings, pm_refit_options, old_binaries)) {
		pm_notes_add(job->notes, PM_NOTE_WARNING, "not checked for staleness: %s",
			     pm_error_message(error));
		return NULL;
	}
	if (error || (!fit.report.lost && !fit.old_build))
		return PM_MOVE(error);
	/* In a sum, a function's first checksum would keep the others out. */
	unsigned steps =
		PM_CARRY_NAMES | (job->settings->inputs.count > 1 ? PM_CARRY_DROPS_CHANGED : 0);
	PM_TRY(pm_profile_fit_carry(&fit, steps | (fit.old_build ? PM_CARRY_LINES : 0)));
	if (!fit.old_build && fit.counterparts.moves.count)
		return guess_lines(job, name, &fit);
	note_carried(job, name, &fit.report, &fit.after_carrying);
	note_stale(job, name, &fit.after_carrying, "record again");
	return NULL;
}

/** A merge notices other checksums of probes by itself. */
static struct pm_error *compare_with_previous(const struct pm_job *job, struct pm_refit *refit,
					      const char *name, struct pm_compiler_profile *profile)
{
	forget_other_kind(refit, profile);
	PM_SCOPED(pm_profile_fit) fit = { profile, &refit->previous,
					  .least_share = LEAST_COMPARED_SHARE };
	refit->previous.is_of_profile = true;
	PM_TRY(pm_profile_fit_test(&fit));
	PM_SCOPED(pm_buffer) functions = { 0 };
	pm_fit_put_heaviest(&fit.report, &functions);
	if (!passes(&fit.report) &&
	    !((profile->traits & PM_TRAIT_PROBES) && fit.after_carrying.lost >= fit.report.lost))
		pm_notes_item(job->notes, PM_NOTE_DAMAGE,
			      "added up profiles of different versions, so one is stale; give "
			      "--binary to carry them over to one build",
			      "only %.1f%% of %s fits %s, because of %s",
			      pm_fit_percent(&fit.report), name, refit->previous_name,
			      pm_buffer_string(&functions));
	pm_shapes_fini(&refit->previous);
	refit->previous = fit.shapes;
	fit.shapes = (struct pm_shapes){ 0 };
	free(refit->previous_name);
	PM_TRY_ALLOC(refit->previous_name = strdup(name));
	return NULL;
}

struct pm_error *pm_refit_input(const struct pm_job *job, struct pm_refit *refit, const char *name,
				struct pm_compiler_profile *profile)
{
	if (!pm_compiler_profile_has_lines(profile))
		return NULL;
	if (job->settings->binaries.count)
		return carry_to_binary(job, refit, name, profile);
	if (PM_WAS_GIVEN(job->settings, pm_refit_options, old_binaries))
		return pm_error_new(PM_EUSAGE, "--old-binary needs the new build too, as --binary");
	return job->settings->inputs.count > 1 ? compare_with_previous(job, refit, name, profile) :
						 NULL;
}
