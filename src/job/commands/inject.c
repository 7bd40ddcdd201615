#include "base/text.h"
#include "job/command.h"
#include "job/load.h"
#include "job/output.h"
#include "job/rewrite.h"

#include <inttypes.h>

#define MAX_GUESTS 256

struct inject_options {
	pm_string_list paths;
	PM_VECTOR(struct pm_guest_recording) guests; /* not yet open */
};

static PM_DEFINE_OPTIONS(inject_options, .paths.count = 0);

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

/** Read from the end, as the path may have commas. */
static struct pm_error *read_guest(const struct pm_flag_value *value)
{
	struct inject_options *options = value->options;
	char *path = pm_arena_string(&value->settings->arena, value->text);
	PM_TRY_ALLOC(path);
	int64_t last = 0;
	int64_t pid = 0;
	bool has_offset = cut_number(path, &last) && cut_number(path, &pid);
	pid = has_offset ? pid : last;
	if (pid <= 0 || pid > INT32_MAX || !*path)
		return pm_flag_refuse(
			value,
			"FILE,PID[,TIME_OFFSET] with the hypervisor's pid and whole nanoseconds");
	PM_VECTOR_EACH(other, &options->guests) {
		if (other->machine_pid == pid)
			return pm_error_new(
				PM_EUSAGE, "two guests have the pid %" PRId64 "; give each its own",
				pid);
	}
	const struct pm_guest_recording guest = { .machine_pid = (uint32_t)pid,
						  .time_offset_ns = has_offset ? last : 0 };
	PM_TRY(PM_SETTINGS_PUSH(value->settings, &options->paths, path));
	return PM_SETTINGS_PUSH(value->settings, &options->guests, guest);
}

static const struct pm_flag flags[] = {
	PM_OUTPUT_FLAG,
	{ "input", 'i', "INPUT", "another way to name the host's recording", PM_AS_INPUT },
	{ "guest", 0, "FILE,PID[,TIME_OFFSET]",
	  "a guest's recording, its hypervisor, and nanoseconds to add to its times; may repeat",
	  PM_AS_CUSTOM(inject_options, guests, read_guest) },
	{ "strip", 0, NULL, NULL }, /* perf's flag for what --itrace always does here */
	{ 0 },
};

/** The guests' files become the inputs after the host's. */
static struct pm_error *settle(struct pm_settings *settings, struct pm_notes *notes PM_UNUSED)
{
	const pm_string_list *paths = &PM_OPTIONS(settings, inject_options)->paths;
	bool decodes = PM_WAS_GIVEN(settings, pm_settings, pipeline.itrace);
	if (decodes && paths->count)
		return pm_error_new(PM_EUSAGE, "add the guests first, and then give --itrace with "
					       "the result of that");
	if (!decodes && (!paths->count || paths->count > MAX_GUESTS))
		return pm_error_new(PM_EUSAGE,
				    "name 1 to %d guests, each with --guest FILE,PID; or give "
				    "--itrace to decode a hardware trace",
				    MAX_GUESTS);
	PM_VECTOR_EACH(path, paths)
		PM_TRY(pm_settings_add_input(settings, *path, 1));
	settings->output_flags = PM_OUTPUT_PRIVATE;
	return NULL;
}

struct open_guests {
	struct pm_guest_recording items[MAX_GUESTS];
	size_t count;
};

static void open_guests_fini(struct open_guests *guests)
{
	for (size_t i = 0; i < guests->count; i++)
		pm_input_close(guests->items[i].input);
}

static struct pm_error *commit(const struct pm_job *job, const struct pm_rewrite *rewrite)
{
	PM_TRY(pm_job_check(job));
	return pm_kernel_copies_commit(&rewrite->kernel_copies, rewrite->output, job->output,
				       job->notes);
}

static struct pm_error *decode_trace(const struct pm_job *job)
{
	PM_SCOPED(pm_rewrite) rewrite = { 0 };
	PM_TRY(pm_job_open_rewrite(job, &rewrite));
	PM_TRY(pm_error_wrap(pm_rewrite_decoded(&rewrite), "%s", rewrite.input->name));
	PM_TRY(pm_job_sum_up_rewrite(job, &rewrite, true));
	return commit(job, &rewrite);
}

static struct pm_error *run(const struct pm_job *job)
{
	if (PM_WAS_GIVEN(job->settings, pm_settings, pipeline.itrace))
		return decode_trace(job);
	if (job->pipeline.stack_data != PM_STACK_DATA_UNWIND)
		return pm_error_new(
			PM_EUSAGE,
			"inject keeps stack dumps as they are, which --no-unwind and "
			"--reject-stack-data rule out; `perfmill scrub` each input first");
	PM_SCOPED(pm_rewrite) rewrite = { 0 };
	PM_SCOPED(open_guests) guests = { 0 };
	PM_TRY(pm_job_open_rewrite(job, &rewrite));
	pm_job_note_one_thread(job);
	PM_VECTOR_EACH(given, &PM_OPTIONS(job->settings, inject_options)->guests) {
		struct pm_guest_recording *guest = &guests.items[guests.count++];
		*guest = *given;
		PM_TRY(pm_job_open_recording(job, job->settings->inputs.items[guests.count].path,
					     &guest->input));
	}
	PM_TRY(pm_error_wrap(pm_rewrite_with_guests(&rewrite, guests.items, guests.count), "%s",
			     rewrite.input->name));
	PM_TRY(pm_job_sum_up_rewrite(job, &rewrite, false));
	for (size_t i = 0; i < guests.count; i++)
		pm_notes_add(job->notes, PM_NOTE_SUMMARY, "%" PRIu64 " of them from guest %" PRIu32,
			     guests.items[i].samples, guests.items[i].machine_pid);
	return commit(job, &rewrite);
}

const struct pm_command pm_command_inject = {
	.name = "inject",
	.summary = "Add guests' recordings to their host's, or the samples of a hardware trace",
	.usage = "[INPUT] --guest FILE,PID[,TIME_OFFSET] | --itrace=LETTERS -o OUT",
	.examples = "  perfmill inject host.data --guest guest.data,4242 -o both.data\n"
		    "  perfmill inject pt.data --itrace=i10000il -o branches.data\n",
	.operands = PM_OPERANDS_ONE_INPUT,
	.flags = { flags, pm_search_flags, pm_pipeline_flags },
	.settle = settle,
	.run = run,
};
