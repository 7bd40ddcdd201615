#include "job/live/next_step.h"

#include "job/live/record_options.h"
#include "job/load_branches.h"

#include <sys/stat.h>

/* A larger recording is not read again just for a hint. */
#define MAX_READ_BYTES (256 * PM_MIB)
#define PLAIN_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+./:,=%@"

enum busiest { HAS_DEBUG_INFO, LACKS_DEBUG_INFO, IS_BY_GO };

/** Makes the choice of binaries that `convert` will make. */
static struct pm_error *look_at_busiest(const struct pm_job *recording, const char *path,
					enum busiest *out)
{
	PM_SCOPED(pm_settings) settings = { .search = recording->settings->search };
	const struct pm_frontend silent = { .handles_sigbus = recording->frontend->handles_sigbus };
	PM_SCOPED(pm_job) job = { 0 };
	PM_SCOPED(pm_pgo) pgo = { 0 };
	settings.search.is_offline = true;
	PM_TRY(pm_settings_add_input(&settings, path, 1));
	PM_TRY(pm_job_init(&job, &settings, &silent));
	PM_TRY(pm_job_load_branches(&job, NULL, &pgo, NULL));
	pgo.takes_several = true;
	PM_TRY(pm_pgo_find_targets(&pgo));
	struct pm_binary *binary = pgo.targets.items->binary;
	if (pm_binary_has_debug_info(binary))
		*out = pm_binary_is_by_go(binary) ? IS_BY_GO : HAS_DEBUG_INFO;
	return NULL;
}

static const char *choose_output(const struct pm_job *job, const char *path)
{
	struct stat status;
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
	    (uint64_t)status.st_size > MAX_READ_BYTES)
		return "profile.afdo";
	enum busiest busiest = LACKS_DEBUG_INFO;
	pm_error_free(look_at_busiest(job, path, &busiest));
	if (busiest == HAS_DEBUG_INFO)
		return "profile.afdo";
	if (busiest == IS_BY_GO &&
	    PM_OPTIONS(job->settings, pm_record_options)->recorder.call_graph)
		return "default.pgo";
	pm_notes_add(job->notes, PM_NOTE_SUMMARY, "for a compiler profile, %s",
		     busiest == IS_BY_GO ? "Go needs call stacks: record with -g" :
					   "record a build with debug info (-g)");
	return "profile.html";
}

/** As one word for a shell, which perfmill then takes for neither a flag nor a list of inputs. */
static void put_operand(struct pm_buffer *out, const char *path)
{
	const char *quote = path[strspn(path, PLAIN_CHARACTERS)] ? "'" : "";
	pm_buffer_printf(out, "%s%s", quote, *path == '-' || *path == '@' ? "./" : "");
	for (; *path; path++) {
		if (*path == '\'')
			pm_buffer_text(out, "'\\'");
		pm_buffer_char(out, *path);
	}
	pm_buffer_text(out, quote);
}

void pm_note_next_step(const struct pm_job *job, const char *path,
		       const struct pm_recording_statistics *statistics)
{
	if (job->settings->is_quiet)
		return; /* choosing the output reads debug info */
	const char *output = statistics->has_branches ? choose_output(job, path) : "profile.html";
	PM_SCOPED(pm_buffer) input = { 0 };
	put_operand(&input, path);
	pm_notes_add(job->notes, PM_NOTE_SUMMARY, "next: perfmill convert %s -o %s",
		     pm_buffer_string(&input), output);
}
