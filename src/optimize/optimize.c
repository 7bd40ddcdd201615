#include "optimize/optimize.h"

#include "optimize/recipes.h"
#include "optimize/report.h"
#include "optimize/step.h"

/** The builds so far. The first is the plain one. */
struct contest {
	struct pm_loop loop;
	struct pm_bench bench;
	struct pm_candidate candidates[PM_RECIPE_COUNT + 1];
	size_t count;
	const struct pm_candidate *best;
	bool is_best_built_last;
	unsigned compilers;
};

static void contest_fini(struct contest *contest)
{
	pm_bench_fini(&contest->bench);
	pm_loop_fini(&contest->loop);
}

static struct pm_error *build_plain(struct contest *contest)
{
	struct pm_candidate *plain = contest->candidates;
	pm_loop_say(&contest->loop, "building as usual");
	PM_TRY(pm_build_run(&contest->loop, &plain->build));
	PM_TRY(pm_bench_init(&contest->loop, &contest->bench));
	plain->snapshot = contest->bench.plain;
	return NULL;
}

/** Enters the latest build. Without a benchmark, it wins. */
static struct pm_error *enter(struct contest *contest, struct pm_candidate candidate)
{
	struct pm_loop *loop = &contest->loop;
	if (loop->options->bench) {
		PM_TRY(pm_bench_time(loop, &contest->bench, contest->best->snapshot,
				     &candidate.snapshot, &candidate.timing));
		pm_loop_say(loop, "%s: %+.1f%%", candidate.name,
			    candidate.timing.over_plain.estimate);
	}
	contest->compilers |= candidate.compilers;
	contest->is_best_built_last = !loop->options->bench || candidate.timing.is_best;
	if (contest->is_best_built_last)
		contest->best = &contest->candidates[contest->count];
	contest->candidates[contest->count++] = candidate;
	if (contest->is_best_built_last)
		loop->replaced.count = 0;
	return pm_loop_undo_keeping(loop);
}

static struct pm_error *try_recipe(struct contest *contest, enum pm_recipe recipe)
{
	struct pm_candidate candidate = { 0 };
	contest->is_best_built_last = false;
	contest->bench.in_place.prefix = NULL;
	PM_TRY(pm_recipe_make(&contest->loop, recipe, contest->best, &candidate));
	return enter(contest, candidate);
}

/** A recipe that the user did not ask for may fail without spoiling the rest. */
static struct pm_error *try_extra(struct contest *contest, enum pm_recipe recipe)
{
	struct pm_loop *loop = &contest->loop;
	const char *name = pm_recipe_name(recipe);
	const char *obstacle = pm_recipe_obstacle(loop, recipe, contest->compilers);
	if (obstacle) {
		pm_loop_say(loop, "not trying %s: %s", name, obstacle);
		return NULL;
	}
	PM_AUTO(pm_error) error = try_recipe(contest, recipe);
	if (!error || loop->is_stopped)
		return PM_MOVE(error);
	PM_TRY(pm_loop_undo_keeping(loop));
	const char *log = NULL;
	if (loop->has_failed_step)
		PM_TRY(pm_step_keep_log(loop, NULL, &log));
	loop->has_failed_step = false;
	pm_notes_add(loop->host->notes, PM_NOTE_WARNING, "gave up on %s: %s%s%s", name,
		     pm_error_message(error), log ? "; see " : "", log ? log : "");
	return NULL;
}

static struct pm_error *try_recipes(struct contest *contest)
{
	struct pm_loop *loop = &contest->loop;
	const struct pm_optimize_options *options = loop->options;
	/* Lines never lost by more than the noise in our benchmarks. Probes have. */
	unsigned required = options->recipes ? options->recipes : 1U << PM_RECIPE_LINES;
	if (options->bench)
		PM_TRY(build_plain(contest));
	for (enum pm_recipe recipe = 0; recipe < PM_RECIPE_COUNT; recipe++) {
		if (!(required & 1U << recipe)) {
			PM_TRY(options->bench && !options->recipes ? try_extra(contest, recipe) :
								     NULL);
			continue;
		}
		const char *obstacle = pm_recipe_obstacle(loop, recipe, contest->compilers);
		if (obstacle)
			return pm_error_new(PM_EUNSUPPORTED, "cannot use %s: %s",
					    pm_recipe_name(recipe), obstacle);
		PM_TRY(try_recipe(contest, recipe));
	}
	return NULL;
}

/** The profiles come first, as a build may replace the binaries that were recorded. */
static struct pm_error *try_recordings(struct contest *contest)
{
	struct pm_loop *loop = &contest->loop;
	struct pm_candidate candidate = { 0 };
	PM_TRY(pm_recipe_from_recordings(loop, &candidate));
	if (loop->options->bench)
		PM_TRY(build_plain(contest));
	PM_TRY(pm_recipe_keep_profiles(loop, &candidate));
	contest->bench.in_place.prefix = NULL;
	pm_loop_say(loop, "building with the profile");
	PM_TRY(pm_build_run(loop, &candidate.build));
	return enter(contest, candidate);
}

/** The snapshot lacks the object files, and the binaries that the benchmark does not run. */
static struct pm_error *put_best_in_place(struct contest *contest)
{
	const struct pm_candidate *best = contest->best;
	if (contest->is_best_built_last)
		return pm_bench_restore(&contest->loop, &contest->bench, best->snapshot);
	contest->bench.in_place.prefix = NULL;
	pm_loop_say(&contest->loop, "going back to the best build: %s", best->name);
	return pm_build_run(&contest->loop, &best->build);
}

/** Adds to @error where its log is, and what state the build was left in. */
static struct pm_error *give_up(struct contest *contest, const struct pm_error *error,
				struct pm_buffer *out)
{
	struct pm_loop *loop = &contest->loop;
	pm_error_free(pm_loop_undo_keeping(loop));
	const char *log = NULL;
	if (loop->has_failed_step)
		pm_error_free(pm_step_keep_log(loop, out, &log));
	PM_AUTO(pm_error) unrestored =
		pm_bench_restore(loop, &contest->bench, contest->bench.plain);
	if (contest->bench.plain.prefix && !unrestored)
		pm_loop_say(loop, "the benchmark's binaries are those of the plain build again");
	else if (loop->built_at_ns)
		pm_loop_say(loop, "the build is unfinished; run the build command for a plain one");
	enum pm_error_code code = pm_error_code(error);
	return pm_error_new(code == PM_EUSAGE && loop->built_at_ns ? PM_EREFUSED : code, "%s%s%s",
			    pm_error_message(error), log ? "; its whole output is in " : "",
			    log ? log : "");
}

struct pm_error *pm_optimize(const struct pm_optimize_options *options,
			     const struct pm_optimize_host *host, struct pm_buffer *out)
{
	PM_SCOPED(contest) contest = { { options, host },
				       .candidates = { { "plain" } },
				       .count = 1 };
	contest.best = contest.candidates;
	PM_TRY(pm_loop_init(&contest.loop));
	PM_AUTO(pm_error) error = options->train ? try_recipes(&contest) : try_recordings(&contest);
	if (!error)
		error = put_best_in_place(&contest);
	if (error)
		return give_up(&contest, error, out);
	if (options->bench)
		pm_put_timings(out, contest.candidates, contest.count, contest.best);
	if (contest.best != contest.candidates)
		pm_put_flags_to_commit(out, contest.best);
	PM_TRY_ALLOC(!contest.loop.is_out_of_memory);
	return pm_buffer_check(out);
}
