#include "job/job.h"

#include "base/text.h"

#include <errno.h>
#include <sys/stat.h>

#define STACK_DATA_VARIABLE "PERFMILL_STACK_DATA"

/** A mistyped folder would otherwise only show as names that are missing. */
static struct pm_error *check_folder(const char *flag, const char *path)
{
	struct stat status;
	bool exists = path && stat(path, &status) == 0;
	if (!path || (exists && S_ISDIR(status.st_mode)))
		return NULL;
	return pm_error_system(exists ? ENOTDIR : errno, "%s %s", flag, path);
}

/** Moves the folders among the --binary values to the end, and has them searched. */
static struct pm_error *sort_out_folders(struct pm_settings *settings, size_t *out_files)
{
	const char **paths = settings->binaries.items;
	*out_files = 0;
	for (size_t i = 0; i < settings->binaries.count; i++) {
		const char *path = paths[i];
		struct stat status;
		if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
			PM_TRY(PM_SETTINGS_PUSH(settings, &settings->debug_directories, path));
			continue;
		}
		paths[i] = paths[*out_files];
		paths[(*out_files)++] = path;
	}
	return NULL;
}

static struct pm_error *complete_search(struct pm_settings *settings,
					const struct pm_frontend *frontend)
{
	struct pm_search_options *search = &settings->search;
	search->binaries = settings->binaries.items;
	PM_TRY(sort_out_folders(settings, &search->binary_count));
	search->debug_directories = settings->debug_directories.items;
	search->debug_directory_count = settings->debug_directories.count;
	search->copies_files = !frontend->handles_sigbus;
	/* As in perf, an empty --symfs means none. `record` makes a missing --buildid-dir. */
	if (search->symfs && *search->symfs)
		PM_TRY(check_folder("--symfs", search->symfs));
	PM_VECTOR_EACH(path, &settings->debug_directories)
		PM_TRY(check_folder("--debug-dir", *path));
	PM_TRY(check_folder("--jit-dir", settings->pipeline.jit_directory));
	return check_folder("--guestmount", search->guest_mount);
}

/** The stricter of the flags and the environment wins, since a site may rely on either. */
static struct pm_error *choose_stack_data(const struct pm_settings *settings,
					  enum pm_stack_data *out)
{
	const char *policy = getenv(STACK_DATA_VARIABLE);
	if (!policy || !*policy)
		policy = "unwind";
	bool rejects = pm_text_equal(policy, "reject");
	bool ignores = pm_text_equal(policy, "ignore");
	if (!rejects && !ignores && !pm_text_equal(policy, "unwind"))
		return pm_error_new(
			PM_EUSAGE,
			STACK_DATA_VARIABLE " must be unwind, ignore or reject, not '%s'", policy);
	if (rejects || settings->rejects_stack_data)
		*out = PM_STACK_DATA_REJECT;
	else if (ignores || settings->ignores_stack_data)
		*out = PM_STACK_DATA_IGNORE;
	return NULL;
}

struct pm_error *pm_job_init(struct pm_job *job, struct pm_settings *settings,
			     const struct pm_frontend *frontend)
{
	*job = (struct pm_job){
		.settings = settings,
		.frontend = frontend,
		.notes = frontend->notes,
		.output = settings->output ? settings->output : "-",
		.pipeline = settings->pipeline,
		.arena = &settings->arena,
	};
	struct pm_pipeline_options *pipeline = &job->pipeline;
	if (!pipeline->jobs)
		pipeline->jobs = pm_parallel_default_jobs();
	pipeline->reader.sort_limit_bytes = settings->sort_memory_mib * PM_MIB;
	pipeline->symfs = settings->search.symfs;
	pipeline->notes = job->notes;
	pipeline->progress = frontend->progress;
	pipeline->progress_context = frontend->context;
	PM_TRY(choose_stack_data(settings, &pipeline->stack_data));
	PM_TRY(complete_search(settings, frontend));
	return pm_binaries_new(&settings->search, job->notes, &pipeline->binaries);
}

void pm_job_fini(struct pm_job *job)
{
	pm_binaries_free(job->pipeline.binaries);
}

void pm_job_note_idle(const struct pm_job *job, const struct pm_flag *flags, const char *what)
{
	PM_VECTOR_EACH(flag, &job->settings->given) {
		if (pm_flag_is_in(*flag, flags))
			pm_notes_add(job->notes, PM_NOTE_WARNING, "--%s has no effect on %s",
				     (*flag)->name, what);
	}
}

void pm_job_note_one_thread(const struct pm_job *job)
{
	if (job->settings->pipeline.jobs > 1)
		pm_notes_add(
			job->notes, PM_NOTE_WARNING,
			"--jobs has no effect here, as the records are taken one after another");
}

struct pm_error *pm_job_nothing_passes(void)
{
	return pm_error_new(PM_EEMPTY, "no sample passes the filters; `perfmill info` lists the "
				       "events, threads and times that are there");
}

struct pm_error *pm_job_check(const struct pm_job *job)
{
	if (job->settings->is_strict && pm_notes_has(job->notes, PM_NOTE_DAMAGE))
		return pm_error_new(PM_EREFUSED, "the input is damaged or incomplete; "
						 "run without --strict to use what is there");
	return pm_binaries_check(job->pipeline.binaries);
}

void pm_job_show_notes(const struct pm_job *job)
{
	if (job->frontend->show_notes)
		job->frontend->show_notes(job->frontend->context);
}

struct pm_error *pm_job_prepare_process(const struct pm_job *job, unsigned needs)
{
	const struct pm_frontend *frontend = job->frontend;
	return frontend->prepare_process ? frontend->prepare_process(frontend->context, needs) :
					   NULL;
}
