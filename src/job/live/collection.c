#include "job/live/collection.h"

#include "base/text.h"
#include "collect/package.h"
#include "collect/session.h"
#include "perfview/trace_zip.h"

#include <inttypes.h>

struct pm_error *pm_collection_zip_path(const struct pm_job *job, const char **out)
{
	const char *name = job->settings->operands.count ? job->settings->operands.items[0] : "";
	if (!*pm_text_base_name(name) || pm_text_equal(name, "-"))
		return pm_error_new(PM_EUSAGE,
				    "name the trace: NAME gives NAME" PM_TRACE_ZIP_ENDING);
	*out = pm_text_ends_with(name, PM_TRACE_ZIP_ENDING) ?
		       name :
		       pm_arena_printf(job->arena, "%s" PM_TRACE_ZIP_ENDING, name);
	PM_TRY_ALLOC(*out);
	return NULL;
}

struct pm_error *pm_collection_run(const struct pm_job *job, pm_collection_action *action)
{
	PM_SCOPED(pm_collect_options) options = { 0 };
	PM_TRY(pm_collect_options_init(&options, job, PM_PRESET_DEFAULT));
	if (job->settings->is_dry_run) {
		PM_SCOPED(pm_buffer) text = { 0 };
		PM_TRY(pm_session_describe(&options, job->notes, &text));
		return pm_output_save("-", 0, &text);
	}
	const char *path = NULL;
	PM_TRY(pm_collection_zip_path(job, &path));
	/* Each thread of a target takes a descriptor for each CPU and event. */
	PM_TRY(pm_job_prepare_process(job, PM_NEED_MANY_DESCRIPTORS | PM_NEED_CHILD_STATUS));
	return action(job, &options, path);
}

void pm_collection_announce(const struct pm_job *job, const struct pm_collect_options *options,
			    const char *how_to_stop)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_buffer_text(&text, options->pids.count ? "pid " : "the whole system");
	PM_VECTOR_EACH(pid, &options->pids)
		pm_buffer_printf(&text, "%s%d", pid == options->pids.items ? "" : ", ", *pid);
	if (options->duration_s)
		pm_buffer_printf(&text, " for %" PRIu64 " s", options->duration_s);
	pm_notes_add(job->notes, PM_NOTE_SUMMARY, "collecting from %s; %s", pm_buffer_string(&text),
		     how_to_stop);
	pm_job_show_notes(job);
}

struct pm_error *pm_collection_package(const struct pm_job *job, const char *directory,
				       const char *zip_path, struct pm_output *output)
{
	struct pm_error *error = pm_package(directory, zip_path, output,
					    job->settings->search.copies_files, job->notes);
	if (error)
		pm_job_show_notes(job); /* they say what each source gave */
	return error;
}
