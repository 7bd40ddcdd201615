#include "optimize/optimize.h"

#include "base/file.h"
#include "base/output.h"
#include "job/command.h"
#include "job/input_list.h"
#include "job/load_branches.h"
#include "optimize/paired.h"

#include <unistd.h>

static PM_DEFINE_OPTIONS(pm_optimize_options, .folder = "profiles", .samples = 5000);

static struct pm_error *read_recipe(const struct pm_flag_value *value)
{
	static const struct pm_keyword recipes[] = {
		{ "lines", PM_RECIPE_LINES },
		{ "probes", PM_RECIPE_PROBES },
		{ "propeller", PM_RECIPE_PROPELLER },
		{ "bolt", PM_RECIPE_BOLT },
		{ 0 },
	};
	uint64_t recipe;
	PM_TRY(pm_flag_choose(value, recipes, &recipe));
	*(unsigned *)value->field |= 1U << recipe;
	return NULL;
}

#define TEXT(member) PM_AS_TEXT(pm_optimize_options, member)

static const struct pm_flag flags[] = {
	{ "build", 0, "CMD", "a shell command that compiles everything anew", TEXT(build) },
	{ "train", 0, "CMD", "a typical run; it is repeated if it is short", TEXT(train) },
	{ "bench", 0, "CMD", "a run to time; the fastest build is kept", TEXT(bench) },
	{ "profile", 0, "INPUT", "a recording or digest, in place of --train; may repeat",
	  PM_AS_WORDS(pm_optimize_options, recordings, 0) },
	{ "binary", 0, "ELF", "with --profile: the build that ran, or its folder; may repeat",
	  PM_AS_WORDS(pm_settings, binaries, 0) },
	{ "debug-dir", 0, "DIR", "with --profile: a folder of debug files; may repeat",
	  PM_AS_WORDS(pm_settings, debug_directories, 0) },
	{ "output", 'o', "DIR", "the folder for the profiles (default: profiles)", TEXT(folder) },
	{ "recipe", 0, "NAME,...", "lines, probes, propeller or bolt (lines; with --bench, all)",
	  PM_AS_CUSTOM(pm_optimize_options, recipes, read_recipe), .separator = ',' },
	{ "samples", 0, "N", "train until the project has this many samples (default: 5000)",
	  PM_AS_NUMBER(pm_optimize_options, samples, 1, 10000000) },
	{ "rounds", 0, "N", "time each build this often (default: 10 to 80, as the noise needs)",
	  PM_AS_NUMBER(pm_optimize_options, rounds, PM_LEAST_ROUNDS, PM_MOST_ROUNDS) },
	{ 0 },
};

static struct pm_error *settle(struct pm_settings *settings, struct pm_notes *notes)
{
	const struct pm_optimize_options *options = PM_OPTIONS(settings, pm_optimize_options);
	if (!options->build)
		return pm_error_new(PM_EUSAGE,
				    "say how to build, as in --build 'make clean && make'");
	if (!options->train == !options->recordings.count)
		return pm_error_new(PM_EUSAGE, "give either a typical run, as in --train './app "
					       "input', or recordings with --profile");
	if (!options->train && options->recipes)
		return pm_error_new(PM_EUSAGE,
				    "--recipe needs --train; with --profile, the recorded "
				    "build settles the recipe");
	if (options->train && (settings->binaries.count || settings->debug_directories.count))
		return pm_error_new(PM_EUSAGE,
				    "--binary and --debug-dir go with --profile; --train "
				    "finds the binaries by itself");
	if (options->rounds && !options->bench)
		pm_notes_add(notes, PM_NOTE_WARNING, "--rounds has no effect without --bench");
	return NULL;
}

/** Loads the counts as `convert` would. That runs later, and then says what there is to say. */
static struct pm_error *survey(void *context, const struct pm_survey_request *request,
			       struct pm_survey *out)
{
	const struct pm_job *job = context;
	PM_SCOPED(pm_settings) settings = { .search.cache = request->cache };
	for (size_t i = 0; i < request->count; i++)
		PM_TRY(pm_settings_add_input(&settings, request->recordings[i], 1));
	PM_TRY(pm_settings_expand_inputs(&settings));
	PM_VECTOR_EACH(path, &job->settings->binaries)
		PM_TRY(PM_SETTINGS_PUSH(&settings, &settings.binaries, *path));
	PM_VECTOR_EACH(path, &job->settings->debug_directories)
		PM_TRY(PM_SETTINGS_PUSH(&settings, &settings.debug_directories, *path));
	PM_AUTO(pm_notes) unshown = NULL;
	PM_TRY(pm_notes_new(&unshown));
	const struct pm_frontend frontend = { unshown, job->frontend->handles_sigbus };
	PM_SCOPED(pm_job) loading = { 0 };
	PM_SCOPED(pm_pgo) pgo = { 0 };
	PM_TRY(pm_job_init(&loading, &settings, &frontend));
	PM_TRY(pm_job_load_branches(&loading, NULL, &pgo, NULL));
	return pm_survey_add(out, request, &pgo);
}

static void show_notes(void *job)
{
	pm_job_show_notes(job);
}

static struct pm_error *run(const struct pm_job *job)
{
	PM_TRY(pm_job_prepare_process(job, PM_NEED_STOP_SIGNALS | PM_NEED_CHILD_STATUS));
	const struct pm_optimize_host host = {
		.notes = job->notes,
		.stop_fd = *job->frontend->stop_fd,
		.debug_directories = &job->settings->debug_directories,
		.context = (void *)job,
		.show_notes = show_notes,
		.survey = survey,
	};
	PM_SCOPED(pm_buffer) text = { 0 };
	struct pm_error *error =
		pm_optimize(PM_OPTIONS(job->settings, pm_optimize_options), &host, &text);
	pm_job_show_notes(job);
	if (error)
		return pm_error_first(error, pm_file_write(STDERR_FILENO, text.data, text.size));
	return pm_output_save("-", 0, &text);
}

const struct pm_command pm_command_optimize = {
	.name = "optimize",
	.summary = "Build, record a typical run, and build again with its profile",
	.usage = "--build CMD (--train CMD | --profile INPUT) [--bench CMD]",
	.examples =
		"  perfmill optimize --build 'make clean && make' --train './app typical.txt'\n"
		"  perfmill optimize --build ./build.sh --train ./train.sh --bench ./bench.sh\n"
		"  perfmill optimize --build 'go build' --profile digests --binary deployed/app\n",
	.operands = PM_OPERANDS_NONE,
	.needs_own_process = true, /* it adopts and ends what its steps leave running */
	.flags = { flags },
	.settle = settle,
	.run = run,
};
