#include "job/rewrite.h"

#include "base/text.h"
#include "job/load.h"
#include "rewrite/rewrite.h"

#include <inttypes.h>

#define MAX_INJECTED_GUESTS 256

const struct pm_flag pm_scrub_flags[] = {
	PM_OUTPUT_FLAG,
	PM_INPUT_FLAG,
	{ "hash-names", 0, NULL, "replace the names of threads, probes and BPF programs" },
	{ "hash-paths", 0, NULL, "replace the paths of programs, libraries and kernel modules" },
	{ "hash-key", 0, "TEXT",
	  "a secret that gives the same hashes each time (default: random)" },
	{ "hide-aslr", 0, NULL, "move programs to made-up addresses, as the kernel always is" },
	{ 0 },
};

const struct pm_flag pm_inject_flags[] = {
	PM_OUTPUT_FLAG,
	{ "input", 'i', "INPUT", "another way to name the host's recording" },
	{ "guest", 0, "FILE,PID[,TIME_OFFSET]",
	  "a guest's recording, its hypervisor, and nanoseconds to add to its times; may repeat" },
	{ 0 },
};

struct open_files {
	struct pm_rewrite rewrite;
	PM_VECTOR(struct pm_guest_recording) guests;
};

static void open_files_fini(struct open_files *files)
{
	pm_input_close(files->rewrite.input);
	pm_output_close(files->rewrite.output);
	PM_VECTOR_EACH(guest, &files->guests)
		pm_input_close(guest->input);
	PM_VECTOR_FINI(&files->guests);
}

static struct pm_error *open_ends(struct pm_job *job, struct pm_rewrite *rewrite)
{
	if (!pm_job_has(job, "output"))
		return pm_error_new(PM_EUSAGE, "name the output with -o, such as -o out.data");
	PM_TRY(pm_job_check_output(job, true));
	rewrite->options = &job->pipeline;
	PM_TRY(pm_job_open_recording(job, job->inputs.items[0].path, &rewrite->input));
	return pm_job_open_output(job, &rewrite->output);
}

static struct pm_error *commit(struct pm_job *job, const struct pm_rewrite *rewrite,
			       bool needs_samples)
{
	bool is_filtered = !pm_filter_is_empty(&job->pipeline.filter);
	if (!rewrite->records || ((needs_samples || is_filtered) && !rewrite->samples))
		return pm_error_new(PM_EEMPTY,
				    "%s: no samples%s; `perfmill info` shows what is there",
				    rewrite->input->name, is_filtered ? " pass the filters" : "");
	PM_TRY(pm_job_commit(job, rewrite->output));
	pm_notes_add(
		job->notes, PM_NOTE_SUMMARY, "wrote %" PRIu64 " sample%s to %s%s", rewrite->samples,
		pm_text_plural(rewrite->samples), pm_job_text(job, "output", "-"),
		rewrite->holds_dumps ? "; they hold stack memory, which `perfmill scrub` removes" :
				       "");
	return NULL;
}

struct pm_error *pm_job_copy_recording(struct pm_job *job)
{
	if (job->inputs.count != 1 || job->inputs.items[0].weight > 1)
		return pm_error_new(
			PM_EUSAGE,
			"a perf.data holds one timeline, so it is made from one input "
			"without a weight; add recordings up in a pprof file or a digest");
	if (pm_job_has(job, "no-kernel") || pm_job_has(job, "labels"))
		return pm_error_new(PM_EUSAGE, "--no-kernel and --labels shape a profile, but this "
					       "is a copy; give them when you read it");
	PM_SCOPED(open_files) files = { 0 };
	job->output_flags |= PM_OUTPUT_PRIVATE;
	pm_job_note_one_thread(job);
	PM_TRY(open_ends(job, &files.rewrite));
	PM_TRY(pm_error_wrap(pm_rewrite_plain(&files.rewrite), "%s", files.rewrite.input->name));
	return commit(job, &files.rewrite, false);
}

struct pm_error *pm_job_scrub(struct pm_job *job)
{
	const struct pm_scrub_options options = {
		.hashes_names = pm_job_has(job, "hash-names"),
		.hashes_paths = pm_job_has(job, "hash-paths"),
		.hides_addresses = pm_job_has(job, "hide-aslr"),
		.hash_key = pm_job_text(job, "hash-key", NULL),
	};
	if (options.hash_key && !options.hashes_names && !options.hashes_paths)
		return pm_error_new(PM_EUSAGE, "--hash-key alone hashes nothing; add --hash-names, "
					       "--hash-paths or both");
	PM_SCOPED(open_files) files = { 0 };
	PM_TRY(open_ends(job, &files.rewrite));
	PM_TRY(pm_error_wrap(pm_rewrite_scrubbed(&files.rewrite, &options), "%s",
			     files.rewrite.input->name));
	return commit(job, &files.rewrite, true);
}

/** Cuts a last item off @text if that is a whole number. */
static bool cut_number(char *text, int64_t *out)
{
	char *comma = strrchr(text, ',');
	if (!comma)
		return false;
	bool is_negative = comma[1] == '-';
	uint64_t size;
	if (!pm_text_parse_u64(comma + 1 + (is_negative || comma[1] == '+'), &size) ||
	    size > INT64_MAX)
		return false;
	*out = is_negative ? -(int64_t)size : (int64_t)size;
	*comma = '\0';
	return true;
}

/** Read from the end, as the path may have commas. The file becomes an input of the job. */
static struct pm_error *add_guest(struct pm_job *job, const char *text, struct open_files *files)
{
	char *path = pm_arena_string(&job->arena, text);
	PM_TRY_ALLOC(path);
	int64_t last = 0;
	int64_t pid = 0;
	bool has_offset = cut_number(path, &last) && cut_number(path, &pid);
	pid = has_offset ? pid : last;
	if (pid <= 0 || pid > INT32_MAX || !*path)
		return pm_error_new(
			PM_EUSAGE,
			"--guest takes FILE,PID[,TIME_OFFSET] with the hypervisor's pid "
			"and whole nanoseconds, not '%s'",
			text);
	PM_VECTOR_EACH(other, &files->guests) {
		if (other->machine_pid == pid)
			return pm_error_new(
				PM_EUSAGE, "two guests have the pid %" PRId64 "; give each its own",
				pid);
	}
	PM_TRY(pm_job_add_input(job, path, 1));
	return PM_VECTOR_PUSH(&files->guests, (struct pm_guest_recording){
						      .machine_pid = (uint32_t)pid,
						      .time_offset_ns = has_offset ? last : 0 });
}

struct pm_error *pm_job_inject(struct pm_job *job)
{
	const char *const *texts;
	size_t count;
	PM_TRY(pm_job_list(job, "guest", 0, &texts, &count));
	if (!count || count > MAX_INJECTED_GUESTS)
		return pm_error_new(PM_EUSAGE, "name 1 to %d guests, each with --guest FILE,PID",
				    MAX_INJECTED_GUESTS);
	if (job->pipeline.stack_data != PM_STACK_DATA_UNWIND)
		return pm_error_new(
			PM_EUSAGE,
			"inject keeps stack dumps as they are, which --no-unwind and "
			"--reject-stack-data rule out; `perfmill scrub` each input first");
	PM_SCOPED(open_files) files = { 0 };
	for (size_t i = 0; i < count; i++)
		PM_TRY(add_guest(job, texts[i], &files));
	job->output_flags |= PM_OUTPUT_PRIVATE;
	pm_job_note_one_thread(job);
	PM_TRY(open_ends(job, &files.rewrite));
	for (size_t i = 0; i < count; i++)
		PM_TRY(pm_job_open_recording(job, job->inputs.items[1 + i].path,
					     &files.guests.items[i].input));
	PM_TRY(pm_error_wrap(pm_rewrite_with_guests(&files.rewrite, files.guests.items, count),
			     "%s", files.rewrite.input->name));
	PM_TRY(commit(job, &files.rewrite, false));
	PM_VECTOR_EACH(guest, &files.guests)
		pm_notes_add(job->notes, PM_NOTE_SUMMARY, "%" PRIu64 " of them from guest %" PRIu32,
			     guest->samples, guest->machine_pid);
	return NULL;
}
