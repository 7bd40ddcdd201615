#include "optimize/bench.h"

#include "base/output.h"
#include "optimize/step.h"
#include "optimize/training.h"
#include "os/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define WHAT "the benchmark"
#define FIRST_ROUNDS 10
#define LAST_ROUNDS 80
#define MOST_MS 150000 /* after this long the rounds are not doubled again */
#define CLOSE_ENOUGH_PERCENT 2.0

enum { PLAIN, LATEST, BEST, MOST_ENTRANTS };

struct race {
	struct pm_snapshot entrants[MOST_ENTRANTS];
	size_t count;
	size_t rounds;
	double seconds[MOST_ENTRANTS][PM_MOST_ROUNDS];
};

struct pm_error *pm_replace_binary(const char *from, const char *path)
{
	struct stat status;
	if (stat(path, &status) != 0 || chmod(path, status.st_mode | S_IWUSR) != 0)
		return pm_error_system(errno, "cannot replace %s", path);
	/* Cargo would undo the change if its other link to the file kept the old bytes. */
	struct pm_error *error =
		pm_copy_file(from, path, status.st_nlink > 1 ? PM_OUTPUT_IN_PLACE : 0);
	if (chmod(path, status.st_mode) != 0 ||
	    utimensat(AT_FDCWD, path, (struct timespec[]){ status.st_atim, status.st_mtim }, 0) !=
		    0)
		error = pm_error_first(error, pm_error_system(errno, "cannot replace %s", path));
	return error;
}

static const char *copy_of(struct pm_loop *loop, const struct pm_bench *bench,
			   struct pm_snapshot snapshot, const char *const *binary)
{
	return pm_loop_text(loop, "%s%td", snapshot.prefix, binary - bench->binaries.items);
}

static struct pm_error *take_snapshot(struct pm_loop *loop, struct pm_bench *bench,
				      struct pm_snapshot *out)
{
	const struct pm_snapshot snapshot = { pm_loop_scratch_path(loop, ".binary") };
	PM_VECTOR_EACH(path, &bench->binaries) {
		if (!pm_file_is_newer(*path, loop->built_at_ns))
			return pm_error_new(
				PM_EREFUSED,
				"the benchmark runs %s, which the build command did not "
				"write again; it must run the same files after each build",
				*path);
		PM_TRY(pm_copy_file(*path, copy_of(loop, bench, snapshot, path), 0));
	}
	*out = bench->in_place = snapshot;
	return NULL;
}

struct pm_error *pm_bench_restore(struct pm_loop *loop, struct pm_bench *bench,
				  struct pm_snapshot snapshot)
{
	if (bench->in_place.prefix == snapshot.prefix)
		return NULL;
	bench->in_place.prefix = NULL;
	struct pm_error *error = NULL;
	PM_VECTOR_EACH(path, &bench->binaries)
		error = pm_error_first(
			error, pm_replace_binary(copy_of(loop, bench, snapshot, path), *path));
	PM_TRY(error);
	bench->in_place = snapshot;
	return NULL;
}

struct pm_error *pm_bench_init(struct pm_loop *loop, struct pm_bench *bench)
{
	PM_SCOPED(pm_training) run = { 0 };
	pm_loop_say(loop, "trying the benchmark");
	PM_TRY(pm_training_add_run(loop, &run, WHAT, loop->options->bench, PM_WORDS("-F", "2000")));
	PM_VECTOR_EACH(binary, &run.survey.binaries) {
		if (access(binary->path, F_OK) == 0)
			PM_TRY(PM_VECTOR_PUSH(&bench->binaries,
					      pm_loop_text(loop, "%s", binary->path)));
	}
	if (bench->binaries.count)
		return take_snapshot(loop, bench, &bench->plain);
	loop->has_failed_step = !run.recordings.count;
	const char *other = run.survey.busiest_other;
	return pm_error_new(
		PM_EEMPTY,
		"the benchmark spends no time in a file that the build command wrote%s%s; "
		"it must run what was built, and the build must compile everything each "
		"time",
		other ? ", but in " : "", other ? other : "");
}

void pm_bench_fini(struct pm_bench *bench)
{
	PM_VECTOR_FINI(&bench->binaries);
}

static struct pm_error *run(struct pm_loop *loop, double *out_seconds)
{
	return pm_step_run(loop, &(struct pm_step){ WHAT, .command = loop->options->bench },
			   out_seconds);
}

/** Each build has every place in the order equally often, and gets fresh pages every time. */
static struct pm_error *run_round(struct pm_loop *loop, struct pm_bench *bench, struct race *race)
{
	for (size_t turn = 0; turn < race->count; turn++) {
		size_t entrant = (turn + race->rounds) % race->count;
		double *seconds = &race->seconds[entrant][race->rounds];
		bench->in_place.prefix = NULL;
		PM_TRY(pm_bench_restore(loop, bench, race->entrants[entrant]));
		uint64_t began_ns = pm_next_file_time_ns();
		PM_TRY(run(loop, seconds));
		*seconds = PM_MAX(*seconds, 1e-6);
		PM_VECTOR_EACH(path, &bench->binaries) {
			if (!pm_file_is_newer(*path, began_ns))
				continue;
			bench->in_place.prefix = NULL;
			return pm_error_new(
				PM_EREFUSED,
				"the benchmark rebuilds %s; leave that to the build command",
				*path);
		}
	}
	race->rounds++;
	return NULL;
}

static bool is_settled(struct pm_speed_up speed_up)
{
	return speed_up.lowest > 0 || speed_up.highest < CLOSE_ENOUGH_PERCENT;
}

static struct pm_error *compare(const struct race *race, struct pm_timing *out,
				bool *out_is_settled)
{
	struct pm_speed_up over_best;
	const double *latest = race->seconds[LATEST];
	PM_TRY(pm_paired_compare(race->seconds[PLAIN], latest, race->rounds, &out->over_plain));
	PM_TRY(pm_paired_compare(race->seconds[race->count > BEST ? BEST : PLAIN], latest,
				 race->rounds, &over_best));
	out->rounds = race->rounds;
	out->is_best = out->over_plain.lowest > 0 && over_best.lowest > 0;
	*out_is_settled = is_settled(over_best);
	return NULL;
}

struct pm_error *pm_bench_time(struct pm_loop *loop, struct pm_bench *bench,
			       struct pm_snapshot best, struct pm_snapshot *out_snapshot,
			       struct pm_timing *out)
{
	PM_AUTO_FREE struct race *race = calloc(1, sizeof(*race));
	PM_TRY_ALLOC(race);
	PM_TRY(run(loop, NULL)); /* it may have programs of its own to build first */
	PM_TRY(take_snapshot(loop, bench, out_snapshot));
	race->entrants[PLAIN] = bench->plain;
	race->entrants[LATEST] = *out_snapshot;
	race->entrants[BEST] = best;
	race->count = best.prefix == bench->plain.prefix ? BEST : MOST_ENTRANTS;
	uint64_t deadline_ms = pm_monotonic_ms() + MOST_MS;
	/* Each look at the outcome is a chance to mistake noise for a gain, so there are few. */
	for (size_t goal = loop->options->rounds ? loop->options->rounds : FIRST_ROUNDS;;
	     goal *= 2) {
		bool is_clear;
		pm_loop_say(loop, "timing rounds %zu to %zu", race->rounds + 1, goal);
		while (race->rounds < goal)
			PM_TRY(run_round(loop, bench, race));
		PM_TRY(compare(race, out, &is_clear));
		if (is_clear || loop->options->rounds || goal >= LAST_ROUNDS ||
		    pm_monotonic_ms() > deadline_ms)
			return NULL;
	}
}
