#include "optimize/training.h"

#include "base/text.h"
#include "optimize/build.h"
#include "optimize/step.h"
#include "os/clock.h"
#include "os/folder.h"

#include <inttypes.h>
#include <unistd.h>

#define MOST_RUNS 200
#define MOST_MS 60000
#define LEAST_SAMPLES 100
#define FAIR_SAMPLES 1000
#define RATE "1000"
#define RATE_FOR_BRIEF_RUNS "4000"
#define BRIEF_RUN_SAMPLES 250

/** Go's compiler wants call stacks, and the others want branches. */
struct sampling {
	bool has_stacks;
	bool has_branches;
	const char *rate;
};

void pm_training_fini(struct pm_training *training)
{
	if (training->cache) {
		PM_VECTOR_EACH(path, &training->recordings)
			unlink(*path);
		pm_folder_remove(training->cache);
	}
	PM_VECTOR_FINI(&training->recordings);
	pm_survey_fini(&training->survey);
}

struct pm_error *pm_training_add_run(struct pm_loop *loop, struct pm_training *training,
				     const char *what, const char *command,
				     const char *const *flags)
{
	const char *path = pm_loop_scratch_path(loop, ".data");
	if (!training->cache)
		training->cache = pm_loop_scratch_path(loop, ".cache");
	PM_AUTO_FREE pm_string_list words = { 0 };
	PM_TRY(pm_words_add(&words, PM_WORDS(loop->perfmill, "record", "-z", "-o", path,
					     "--buildid-dir", training->cache)));
	PM_TRY(pm_words_add(&words, flags));
	PM_TRY(PM_VECTOR_PUSH(&words, "--"));
	PM_TRY(PM_VECTOR_PUSH(&words, NULL));
	/* The recorder fails on a run without samples, but the next run may have some. */
	const struct pm_step step = { what, words.items, command, .ignores_program = true };
	PM_TRY(pm_step_run(loop, &step, NULL));
	if (access(path, F_OK) != 0)
		return NULL;
	const struct pm_survey_request request = { &path, 1, training->cache, loop->built_at_ns };
	PM_AUTO(pm_error) error =
		loop->host->survey(loop->host->context, &request, &training->survey);
	if (error)
		return pm_error_code(error) == PM_EEMPTY ? NULL : PM_MOVE(error);
	return PM_VECTOR_PUSH(&training->recordings, path);
}

static struct pm_error *add_run(struct pm_loop *loop, struct pm_training *training,
				struct sampling sampling)
{
	const char *const *flags =
		PM_WORDS("-F", sampling.rate, sampling.has_branches ? "--branches" : "-g",
			 sampling.has_branches && sampling.has_stacks ? "-g" : NULL);
	return pm_training_add_run(loop, training, "the training command", loop->options->train,
				   flags);
}

/** Records a first run, and once more if that shows that another kind of sample is needed. */
static struct pm_error *begin(struct pm_loop *loop, struct pm_training *training,
			      struct sampling *sampling)
{
	const struct pm_survey *survey = &training->survey;
	const struct sampling guess = { !loop->compiles, loop->compiles != 0, RATE };
	*sampling = guess;
	PM_TRY(add_run(loop, training, guess));
	if (survey->usable_samples < BRIEF_RUN_SAMPLES)
		sampling->rate = RATE_FOR_BRIEF_RUNS;
	if (!survey->usable_samples)
		return NULL;
	sampling->has_stacks = pm_survey_has(survey, PM_BY_GO);
	sampling->has_branches = pm_survey_has(survey, PM_BY_GCC) ||
				 pm_survey_has(survey, PM_BY_CLANG) ||
				 pm_survey_has(survey, PM_BY_RUSTC);
	if (sampling->has_stacks == guess.has_stacks &&
	    sampling->has_branches == guess.has_branches)
		return NULL;
	training->recordings.count = 0;
	pm_survey_fini(&training->survey);
	return add_run(loop, training, *sampling);
}

static struct pm_error *explain_lack(const struct pm_loop *loop, const struct pm_survey *survey)
{
	if (survey->samples[PM_BY_COUNT] > survey->usable_samples)
		return pm_error_new(PM_EEMPTY,
				    "%s has no debug info; keep the build from stripping it, as "
				    "objcopy and Go's -ldflags='-s -w' do, and have it compile "
				    "everything with GCC, Clang, rustc or Go",
				    survey->binaries.items->path);
	if (!survey->usable_samples && survey->busiest_other && !loop->compiles)
		return pm_build_missed(survey->busiest_other);
	if (!survey->usable_samples && survey->busiest_other)
		return pm_error_new(PM_EEMPTY,
				    "the training command spends its time in %s, which the build "
				    "command did not write; it must run what was built, and the "
				    "build must compile everything each time",
				    survey->busiest_other);
	return pm_error_new(PM_EEMPTY,
			    "there are only %" PRIu64 " samples in the project's binaries; give "
			    "them more work to do",
			    survey->usable_samples);
}

static struct pm_error *judge(struct pm_loop *loop, const struct pm_survey *survey)
{
	if (survey->usable_samples < PM_MIN(LEAST_SAMPLES, loop->options->samples))
		return explain_lack(loop, survey);
	if (survey->usable_samples < PM_MIN(FAIR_SAMPLES, loop->options->samples))
		pm_notes_add(loop->host->notes, PM_NOTE_WARNING,
			     "%" PRIu64 " samples make a weak profile; give the program more work",
			     survey->usable_samples);
	PM_VECTOR_EACH(binary, &survey->binaries) {
		bool is_usable =
			binary->compiler != PM_BY_COUNT && pm_survey_has(survey, binary->compiler);
		if (is_usable)
			pm_notes_item(loop->host->notes, PM_NOTE_SUMMARY, "samples",
				      "%" PRIu64 " in %s", binary->samples,
				      pm_text_base_name(binary->path));
		else if (pm_share_of(binary->samples, survey->usable_samples) > PM_NOTABLE_SHARE)
			pm_notes_item(loop->host->notes, PM_NOTE_WARNING,
				      "no profile, for lack of debug info", "%s", binary->path);
	}
	return NULL;
}

/** More runs would not help where the samples fall outside the project. */
static bool is_hopeless(const struct pm_training *training)
{
	const struct pm_survey *survey = &training->survey;
	return !survey->usable_samples && (survey->samples[PM_BY_COUNT] > LEAST_SAMPLES / 10 ||
					   training->recordings.count > 2);
}

struct pm_error *pm_training_record(struct pm_loop *loop, struct pm_training *training)
{
	const struct pm_survey *survey = &training->survey;
	uint64_t deadline_ms = pm_monotonic_ms() + MOST_MS;
	struct sampling sampling;
	pm_loop_say(loop, "recording the training command");
	PM_TRY(begin(loop, training, &sampling));
	pm_step_relay_warnings(loop);
	for (unsigned runs = 1;
	     survey->usable_samples < loop->options->samples && runs < MOST_RUNS &&
	     pm_monotonic_ms() < deadline_ms && !is_hopeless(training);
	     runs++) {
		if (runs == 1)
			pm_loop_say(loop, "repeating it, as one run gave %" PRIu64 " of %u samples",
				    survey->usable_samples, loop->options->samples);
		PM_AUTO(pm_error) error = add_run(loop, training, sampling);
		if (!error)
			continue;
		if (!loop->has_failed_step || survey->usable_samples < LEAST_SAMPLES)
			return pm_error_wrap(PM_MOVE(error), "run %u", runs + 1);
		/* Nobody promised that it can be repeated. */
		pm_notes_add(loop->host->notes, PM_NOTE_WARNING,
			     "in run %u, %s; going on with the runs before it", runs + 1,
			     pm_error_message(error));
		break;
	}
	loop->has_failed_step =
		!training->recordings.count; /* the recorder's reason is in the log */
	return judge(loop, survey);
}

struct pm_error *pm_training_load(struct pm_loop *loop, struct pm_training *training)
{
	const pm_string_list *given = &loop->options->recordings;
	PM_VECTOR_EACH(path, given)
		PM_TRY(PM_VECTOR_PUSH(&training->recordings, *path));
	const struct pm_survey_request request = { given->items, given->count };
	PM_TRY(loop->host->survey(loop->host->context, &request, &training->survey));
	return judge(loop, &training->survey);
}

struct pm_error *pm_training_convert(struct pm_loop *loop, const struct pm_training *training,
				     enum pm_built_by compiler,
				     const struct pm_project_binary *only, const char *const *flags)
{
	PM_AUTO_FREE pm_string_list words = { 0 };
	PM_TRY(pm_words_add(&words, PM_WORDS(loop->perfmill, "convert")));
	PM_TRY(pm_words_add(&words, flags));
	if (training->cache)
		PM_TRY(pm_words_add(&words, PM_WORDS("--buildid-dir", training->cache)));
	PM_VECTOR_EACH(folder, loop->host->debug_directories)
		PM_TRY(pm_words_add(&words, PM_WORDS("--debug-dir", *folder)));
	PM_VECTOR_EACH(binary, &training->survey.binaries) {
		if (only ? binary == only : binary->compiler == compiler)
			PM_TRY(pm_words_add(&words, PM_WORDS("--binary", binary->file)));
	}
	PM_VECTOR_EACH(path, &training->recordings)
		PM_TRY(pm_words_add(&words, PM_WORDS("--input", *path)));
	PM_TRY(PM_VECTOR_PUSH(&words, NULL));
	PM_TRY(pm_step_run(loop, &(struct pm_step){ "`perfmill convert`", words.items }, NULL));
	pm_step_relay_warnings(loop);
	return NULL;
}
