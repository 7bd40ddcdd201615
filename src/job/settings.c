/* The settings that mean the same in every command. */
#include "base/parallel.h"
#include "base/text.h"
#include "job/job.h"
#include "pipeline/labels.h"

#include <errno.h>
#include <sys/stat.h>

#define STACK_DATA_VARIABLE "PERFMILL_STACK_DATA"

const struct pm_flag pm_search_flags[] = {
	{ "binary", 0, "ELF", "a program or library, matched by build id; may repeat" },
	{ "symfs", 0, "DIR", "look for recorded paths under this root" },
	{ "debug-dir", 0, "DIR", "a folder of binaries and debug files; may repeat" },
	{ "buildid-dir", 0, "DIR", "the build-id cache (default: ~/.debug)" },
	{ "vmlinux", 0, "ELF", "the recorded kernel's image" },
	{ "kallsyms", 0, "FILE", "a copy of the recorded kernel's /proc/kallsyms" },
	{ "jit-dir", 0, "DIR", "a folder with the perf-PID.map and jit-PID.dump files" },
	{ "guestvmlinux", 0, "ELF", "a guest kernel's image" },
	{ "guestkallsyms", 0, "FILE", "a copy of a guest's /proc/kallsyms" },
	{ "guestmount", 0, "DIR", "a folder with each guest's root, as DIR/PID" },
	{ "guest-code", 0, NULL, "guests run the code of their hypervisor process" },
	{ "no-inline", 0, NULL, "names from symbol tables only: no inline frames or lines" },
	{ 0 },
};

const struct pm_flag pm_filter_flags[] = {
	{ "event", 0, "NAME,...", "only samples of these events" },
	{ "pid", 0, "PID,...", "only these processes" },
	{ "tid", 0, "TID,...", "only these threads" },
	{ "comm", 0, "NAME,...", "only threads with these names" },
	{ "time", 0, "A,B", "only samples from A to B seconds on the recording's clock" },
	{ 0 },
};

const struct pm_flag pm_stack_flags[] = {
	{ "labels", 0, "KEY,...",
	  "what to keep beside each stack (default: " PM_DEFAULT_LABELS "), or none" },
	{ "no-kernel", 0, NULL, "leave kernel frames out of a recording's stacks" },
	{ 0 },
};

const struct pm_flag pm_pipeline_flags[] = {
	{ "jobs", 'j', "N", "threads to use (default: the processors, at most 8)" },
	{ "no-unwind", 0, NULL, "ignore register and stack dumps" },
	{ "reject-stack-data", 0, NULL, "refuse recordings that hold such dumps" },
	{ "raw-chains", 0, NULL,
	  "show call chains unchecked, as perf does, false callers included" },
	{ "sort-memory", 0, "MIB", "memory for putting records in time order (default: 64)" },
	{ "strict", 0, NULL, "fail on damaged or incomplete input" },
	{ 0 },
};

/** A mistyped folder would otherwise only show as names that are missing. */
static struct pm_error *check_folders(const struct pm_job *job)
{
	PM_VECTOR_EACH(setting, &job->settings) {
		const struct pm_flag *flag = pm_flag_find(pm_search_flags, setting->name);
		struct stat status;
		if (!flag || !flag->argument || !pm_text_equal(flag->argument, "DIR") ||
		    (!*setting->value && pm_text_equal(flag->name, "symfs")))
			continue;
		if (pm_text_equal(flag->name, "buildid-dir"))
			continue; /* `record` makes it */
		bool exists = stat(setting->value, &status) == 0;
		if (!exists || !S_ISDIR(status.st_mode))
			return pm_error_system(exists ? ENOTDIR : errno, "--%s %s", flag->name,
					       setting->value);
	}
	return NULL;
}

static struct pm_error *prepare_search(struct pm_job *job)
{
	PM_TRY(check_folders(job));
	struct pm_search_options *search = &job->search;
	PM_TRY(pm_job_list(job, "binary", 0, &search->binaries, &search->binary_count));
	PM_TRY(pm_job_list(job, "debug-dir", 0, &search->debug_directories,
			   &search->debug_directory_count));
	/* Text samples are offsets, which need no more of the program than its name. */
	search->allows_missing_binaries = pm_text_equal(pm_job_text(job, "to", ""), "text-samples");
	search->symfs = pm_job_text(job, "symfs", NULL);
	search->cache = pm_job_text(job, "buildid-dir", NULL);
	search->vmlinux = pm_job_text(job, "vmlinux", NULL);
	search->kallsyms = pm_job_text(job, "kallsyms", NULL);
	search->guest_vmlinux = pm_job_text(job, "guestvmlinux", NULL);
	search->guest_kallsyms = pm_job_text(job, "guestkallsyms", NULL);
	search->guest_mount = pm_job_text(job, "guestmount", NULL);
	return pm_binaries_new(search, job->notes, &job->pipeline.binaries);
}

static struct pm_error *parse_id(const char *flag, const char *text, int32_t *out)
{
	uint64_t id;
	if (!pm_text_parse_u64(text, &id) || id > INT32_MAX)
		return pm_error_new(PM_EUSAGE, "--%s takes numbers with commas between, not '%s'",
				    flag, text);
	*out = (int32_t)id;
	return NULL;
}

static struct pm_error *parse_time(const char *text, struct pm_filter *filter)
{
	const char *next = text;
	filter->has_time = true;
	filter->end_ns = UINT64_MAX;
	bool valid = *next == ',' || pm_text_scan_seconds(&next, &filter->start_ns);
	valid = valid && *next++ == ',';
	valid = valid && (!*next || pm_text_scan_seconds(&next, &filter->end_ns));
	if (!valid || *next || filter->start_ns > filter->end_ns)
		return pm_error_new(PM_EUSAGE,
				    "--time takes START,END in seconds, such as 1067.25,1068 "
				    "(either may be left out), not '%s'",
				    text);
	return NULL;
}

static struct pm_error *prepare_filter(struct pm_job *job)
{
	struct pm_filter *filter = &job->pipeline.filter;
	const char *const *values;
	size_t count;
	PM_TRY(pm_job_list(job, "event", ',', &values, &count));
	for (size_t i = 0; i < count; i++)
		PM_TRY(PM_VECTOR_PUSH(&filter->events, values[i]));
	PM_TRY(pm_job_list(job, "comm", ',', &values, &count));
	for (size_t i = 0; i < count; i++)
		PM_TRY(PM_VECTOR_PUSH(&filter->comms, values[i]));
	PM_TRY(pm_job_list(job, "pid", ',', &values, &count));
	PM_TRY(PM_VECTOR_RESIZE(&filter->pids, count));
	for (size_t i = 0; i < count; i++)
		PM_TRY(parse_id("pid", values[i], &filter->pids.items[i]));
	PM_TRY(pm_job_list(job, "tid", ',', &values, &count));
	PM_TRY(PM_VECTOR_RESIZE(&filter->tids, count));
	for (size_t i = 0; i < count; i++)
		PM_TRY(parse_id("tid", values[i], &filter->tids.items[i]));
	const char *time = pm_job_text(job, "time", NULL);
	return time ? parse_time(time, filter) : NULL;
}

/** The stricter of the flags and the environment wins, since a site may rely on either. */
static struct pm_error *prepare_stack_data(struct pm_job *job)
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
	if (rejects || pm_job_has(job, "reject-stack-data"))
		job->pipeline.stack_data = PM_STACK_DATA_REJECT;
	else if (ignores || pm_job_has(job, "no-unwind"))
		job->pipeline.stack_data = PM_STACK_DATA_IGNORE;
	return NULL;
}

struct pm_error *pm_job_prepare(struct pm_job *job)
{
	uint64_t jobs = pm_parallel_default_jobs();
	uint64_t sort_mib = 0;
	PM_TRY(pm_job_number(job, "jobs", 1, PM_MAX_JOBS, &jobs));
	PM_TRY(pm_job_number(job, "sort-memory", 1, PM_MIB, &sort_mib));
	job->pipeline.jobs = (unsigned)jobs;
	job->pipeline.reader.sort_limit_bytes = sort_mib * PM_MIB;
	job->pipeline.guest_code = pm_job_has(job, "guest-code");
	job->pipeline.has_raw_chains = pm_job_has(job, "raw-chains");
	job->pipeline.symfs = pm_job_text(job, "symfs", NULL);
	job->pipeline.jit_directory = pm_job_text(job, "jit-dir", NULL);
	job->pipeline.notes = job->notes;
	PM_TRY(prepare_stack_data(job));
	PM_TRY(prepare_filter(job));
	return prepare_search(job);
}
