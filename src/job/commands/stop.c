#include "collect/background.h"
#include "job/command.h"
#include "job/live/collection.h"
#include "os/folder.h"

struct stop_options {
	const char *kept_directory;
};

static PM_DEFINE_OPTIONS(stop_options, NULL);

static const struct pm_flag flags[] = {
	{ "from", 0, "DIR", "finish the raw data that a failed `collect` kept in DIR",
	  PM_AS_TEXT(stop_options, kept_directory) },
	{ 0 },
};

static struct pm_error *package(const struct pm_job *job, const char *directory, const char *path)
{
	PM_AUTO(pm_output) output = NULL;
	PM_TRY(pm_output_open(path, PM_OUTPUT_PRIVATE, &output));
	return pm_collection_package(job, directory, path, output);
}

static struct pm_error *run(const struct pm_job *job)
{
	const char *kept = PM_OPTIONS(job->settings, stop_options)->kept_directory;
	const char *path = NULL;
	PM_TRY(pm_collection_zip_path(job, &path));
	if (kept)
		return package(job, kept, path);
	PM_SCOPED(pm_background) background = { .lock_fd = -1 };
	PM_TRY(pm_background_stop(&background));
	PM_AUTO(pm_error) error = package(job, background.data_path, path);
	if (pm_collection_can_be_retried(error))
		return pm_error_new(
			pm_error_code(error),
			"%s; the raw data is kept in %s: run `stop` again where it can write",
			pm_error_message(error), background.path);
	pm_folder_remove(background.path);
	return PM_MOVE(error);
}

const struct pm_command pm_command_stop = {
	.name = "stop",
	.summary = "End the collection that `start` began, and write NAME.trace.zip",
	.usage = "NAME [FLAGS]",
	.examples = "  perfmill stop app\n",
	.operands = PM_OPERANDS_NAME,
	.has_perfcollect_syntax = true,
	.flags = { flags },
	.run = run,
};
