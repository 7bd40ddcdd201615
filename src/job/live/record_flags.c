#include "job/live/record_flags.h"

#include "base/text.h"
#include "job/live/record_target.h"
#include "job/duration.h"
#include "job/size.h"
#include "perfdata/constants.h"
#include "record/events/event_list.h"
#include "record/events/kernel.h"

#include <time.h>
#include <unistd.h>

#define MAX_FREQUENCY_HZ 1000000
#define MAX_RING_PAGES (1 << 18)
#define MAX_ZSTD_LEVEL 22
#define BRANCH_PRIV_SAVE (1 << 18) /* not in the headers before Linux 6.1 */

const struct pm_flag record_flags[] = {
	{ "output", 'o', "OUT", "where to write (perf.data); - is standard output" },
	{ "pid", 'p', "PID,...", "record running processes, and those below them" },
	{ "tid", 't', "TID,...", "record single threads" },
	{ "uid", 'u', "USER", "record the processes of a user" },
	{ "all-cpus", 'a', NULL, "record the whole system" },
	{ "cpu", 'C', "LIST", "record all that runs on these CPUs: 0-3,8" },
	{ "cgroup", 'G', "NAME,...",
	  "record a control group: one for all events, or one for each" },
	{ "no-inherit", 'i', NULL, "leave out the target's children and new threads" },
	{ "delay", 'D', "MS", "start sampling after this long, or sample only in 10-20,30-40" },
	{ "max-size", 0, "SIZE", "stop recording once the file is this big: 500M" },
	{ "duration", 0, "TIME", "stop recording after this long: 30, 0.5, 200ms, 10m" },
	{ "branches", 'b', NULL, "record taken branches, for profile-guided optimization" },
	{ "branch-any", 0, NULL, "perf's name for --branches" },
	{ "branch-filter", 'j', "KIND,...", "record these branches: any, any_call, cond, u, k..." },
	{ "branch-source", 0, "SOURCE", "auto, hardware or look-ahead" },
	{ "burst", 0, "N", "taken branches in each look-ahead sample (256; at most 2048)" },
	{ "always-stop", 0, NULL, "longer bursts of a main thread; its siblings may see EINTR" },
	{ "event", 'e', "EVENT,...", "cycles, cpu-clock:u, cpu/event=0xc4/, sched:*, {A,B}..." },
	{ "pfm-events", 0, "EVENT,...", "the same; both take the names of libpfm4" },
	{ "filter", 0, "TEST", "keep the hits of the -e before it that pass: 'pid == 1'" },
	{ "all-user", 0, NULL, "sample user space only" },
	{ "all-kernel", 0, NULL, "sample the kernel only" },
	{ "freq", 'F', "HZ", "samples for each second of CPU time (999; look-ahead: 97), or max" },
	{ "count", 'c', "N", "events between samples, instead of -F" },
	{ "stacks", 'g', NULL, "record call stacks, with or without frame pointers" },
	{ "call-graph", 0, "HOW", "as perf records them: fp, dwarf[,BYTES] or lbr" },
	{ "switch-events", 0, NULL, "record when threads leave and get a CPU" },
	{ "sample-cpu", 0, NULL, "record each sample's CPU" },
	{ "data", 'd', NULL, "record the address of the data that each sample touched" },
	{ "timestamp", 'T', NULL, "record each sample's time, as is always done" },
	{ "buildid-mmap", 0, NULL, "record each mapping's build id, as is always done" },
	{ "clockid", 'k', "CLOCK",
	  "monotonic (for JIT dumps), monotonic_raw, realtime or boottime" },
	{ "compression-level", 'z', "[LEVEL]", "compress with zstd (1); -z0 never does" },
	{ "mmap-pages", 'm', "N", "pages in each CPU's ring, or its size: 8M" },
	{ "no-buildid-cache", 'N', NULL, "keep no copies of the sampled binaries in ~/.debug" },
	{ "buildid-dir", 0, "DIR", "keep those copies in this folder instead" },
	{ "dry-run", 0, NULL, "list the events that would be opened, and record nothing" },
	{ 0 },
};

struct choice {
	const char *name;
	int value;
};

static struct pm_error *choose(const char *flag, const char *text, const struct choice *choices,
			       int *out)
{
	PM_SCOPED(pm_buffer) names = { 0 };
	for (const struct choice *choice = choices; choice->name; choice++) {
		if (strcasecmp(text, choice->name) == 0) {
			*out = choice->value;
			return NULL;
		}
		pm_buffer_printf(&names, "%s%s",
				 choice == choices ? "" :
				 choice[1].name	   ? ", " :
						     " or ",
				 choice->name);
	}
	return pm_error_new(PM_EUSAGE, "--%s takes %s, not '%s'", flag, pm_buffer_string(&names),
			    text);
}

/** In the order given, since a filter is for the events before it. */
static struct pm_error *read_events(struct pm_job *job, struct pm_recorder_options *options)
{
	PM_SCOPED(pm_event_list) list = { .arena = &job->arena };
	PM_VECTOR_EACH(setting, &job->settings) {
		if (pm_text_equal(setting->name, "event") ||
		    pm_text_equal(setting->name, "pfm-events"))
			PM_TRY(pm_event_list_add(&list, setting->value));
		else if (pm_text_equal(setting->name, "filter"))
			PM_TRY(pm_event_list_filter(&list, setting->value));
	}
	PM_TRY(record_target_read_cgroups(job, &list, options));
	options->excludes_kernel = pm_job_has(job, "all-user");
	options->excludes_user = pm_job_has(job, "all-kernel");
	if (options->excludes_kernel && options->excludes_user)
		return pm_error_new(PM_EUSAGE, "give --all-user or --all-kernel, not both");
	return pm_event_list_store(&list, options);
}

static struct pm_error *read_call_graph(const struct pm_job *job,
					struct pm_recorder_options *options)
{
	static const struct choice methods[] = { { "fp", PM_CALL_GRAPH_FP },
						 { "dwarf", PM_CALL_GRAPH_DWARF },
						 { "lbr", PM_CALL_GRAPH_LBR },
						 { 0 } };
	const char *text = pm_job_text(job, "call-graph", NULL);
	if (pm_job_has(job, "stacks"))
		options->call_graph = PM_CALL_GRAPH_UNWOUND;
	if (!text)
		return NULL;
	if (pm_text_starts_with(text, "dwarf,")) {
		uint64_t bytes;
		if (!pm_text_parse_u64(text + strlen("dwarf,"), &bytes) || !bytes ||
		    bytes > PM_MAX_STACK_DUMP_BYTES)
			return pm_error_new(
				PM_EUSAGE, "--call-graph dwarf,BYTES takes 1 to %d bytes, not '%s'",
				PM_MAX_STACK_DUMP_BYTES, text);
		options->stack_dump_bytes = (uint32_t)bytes;
		text = "dwarf";
	}
	int method = 0;
	PM_TRY(choose("call-graph", text, methods, &method));
	options->call_graph = method;
	return NULL;
}

static struct pm_error *read_branch_filter(struct pm_job *job, struct pm_recorder_options *options)
{
	static const struct choice kinds[] = {
		{ "any", PERF_SAMPLE_BRANCH_ANY },
		{ "any_call", PERF_SAMPLE_BRANCH_ANY_CALL },
		{ "any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN },
		{ "call", PERF_SAMPLE_BRANCH_CALL },
		{ "ind_call", PERF_SAMPLE_BRANCH_IND_CALL },
		{ "ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP },
		{ "cond", PERF_SAMPLE_BRANCH_COND },
		{ "stack", PERF_SAMPLE_BRANCH_CALL_STACK },
		{ "u", PERF_SAMPLE_BRANCH_USER },
		{ "k", PERF_SAMPLE_BRANCH_KERNEL },
		{ "hv", PERF_SAMPLE_BRANCH_HV },
		{ "in_tx", PERF_SAMPLE_BRANCH_IN_TX },
		{ "no_tx", PERF_SAMPLE_BRANCH_NO_TX },
		{ "abort_tx", PERF_SAMPLE_BRANCH_ABORT_TX },
		{ "no_flags", PERF_SAMPLE_BRANCH_NO_FLAGS },
		{ "no_cycles", PERF_SAMPLE_BRANCH_NO_CYCLES },
		{ "save_type", PERF_SAMPLE_BRANCH_TYPE_SAVE },
		{ "hw_index", PM_BRANCH_HW_INDEX },
		{ "priv", BRANCH_PRIV_SAVE },
		{ "counter", PM_BRANCH_COUNTERS },
		{ 0 },
	};
	const char *const *words;
	size_t count;
	PM_TRY(pm_job_list(job, "branch-filter", ',', &words, &count));
	for (size_t i = 0; i < count; i++) {
		uint64_t jobs;
		if (pm_text_parse_u64(words[i], &jobs))
			return pm_error_new(PM_EUSAGE,
					    "in record, as in perf's, -j picks branches and is not "
					    "--jobs; leave it out, or write -j any,u");
		int kind = 0;
		PM_TRY(choose("branch-filter", words[i], kinds, &kind));
		options->branch_filter |= (uint64_t)kind;
	}
	return NULL;
}

static struct pm_error *read_branches(struct pm_job *job, struct pm_recorder_options *options)
{
	static const struct choice sources[] = { { "auto", PM_BRANCHES_AUTO },
						 { "hardware", PM_BRANCHES_HARDWARE },
						 { "look-ahead", PM_BRANCHES_LOOK_AHEAD },
						 { 0 } };
	options->always_stops = pm_job_has(job, "always-stop");
	PM_TRY(read_branch_filter(job, options));
	if (!pm_job_has(job, "branches") && !pm_job_has(job, "branch-any") &&
	    !pm_job_has(job, "branch-source") && !options->branch_filter) {
		if (!pm_job_has(job, "burst") && !options->always_stops)
			return NULL;
		return pm_error_new(PM_EUSAGE, "--%s needs --branches",
				    options->always_stops ? "always-stop" : "burst");
	}
	int source = 0;
	uint64_t length = 0;
	PM_TRY(choose("branch-source", pm_job_text(job, "branch-source", "auto"), sources,
		      &source));
	PM_TRY(pm_job_number(job, "burst", 2, PM_MAX_BURST_LENGTH, &length));
	options->branches = source;
	options->burst_length = (uint32_t)length;
	return NULL;
}

static struct pm_error *read_clock(const struct pm_job *job, struct pm_recorder_options *options)
{
	static const struct choice clocks[] = { { "monotonic", CLOCK_MONOTONIC },
						{ "monotonic_raw", CLOCK_MONOTONIC_RAW },
						{ "realtime", CLOCK_REALTIME },
						{ "boottime", CLOCK_BOOTTIME },
						{ 0 } };
	const char *text = pm_job_text(job, "clockid", NULL);
	if (!text)
		return NULL;
	options->has_clock_id = true;
	/* The manuals of JIT compilers say `-k 1` or `-k mono`. */
	if (pm_text_equal(text, "1") || pm_text_equal(text, "mono"))
		text = "monotonic";
	text += strncasecmp(text, "CLOCK_", strlen("CLOCK_")) == 0 ? strlen("CLOCK_") : 0;
	return choose("clockid", text, clocks, &options->clock_id);
}

/** A number is pages, and one with a unit is bytes. Either is rounded up to a power of two. */
static struct pm_error *read_ring_size(const struct pm_job *job,
				       struct pm_recorder_options *options)
{
	uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t bytes = 0;
	uint64_t pages;
	if (pm_text_parse_u64(pm_job_text(job, "mmap-pages", "0"), &pages)) {
		PM_TRY(pm_job_number(job, "mmap-pages", 1, MAX_RING_PAGES, &pages));
	} else {
		PM_TRY(pm_job_size(job, "mmap-pages", &bytes));
		pages = (bytes - 1) / page_bytes + 1;
	}
	if (pages > MAX_RING_PAGES)
		return pm_error_new(PM_EUSAGE, "--mmap-pages takes at most %d pages",
				    MAX_RING_PAGES);
	options->ring_pages = pages != 0;
	while (options->ring_pages < pages)
		options->ring_pages *= 2;
	return NULL;
}

static struct pm_error *read_numbers(const struct pm_job *job, struct pm_recorder_options *options,
				     uint64_t *duration_ns)
{
	uint64_t level = pm_job_has(job, "compression-level");
	if (pm_text_equal(pm_job_text(job, "freq", ""), "max"))
		options->frequency_hz = (uint64_t)pm_kernel_setting(PM_MAX_SAMPLE_RATE_PATH,
								    PM_DEFAULT_FREQUENCY_HZ);
	else
		PM_TRY(pm_job_number(job, "freq", 1, MAX_FREQUENCY_HZ, &options->frequency_hz));
	PM_TRY(pm_job_number(job, "count", 1, INT64_MAX, &options->period));
	PM_TRY(read_ring_size(job, options));
	PM_TRY(pm_job_size(job, "max-size", &options->max_file_bytes));
	if (*pm_job_text(job, "compression-level", ""))
		PM_TRY(pm_job_number(job, "compression-level", 0, MAX_ZSTD_LEVEL, &level));
	options->zstd_level = (int)level;
	options->never_compresses = pm_job_has(job, "compression-level") && !level;
	return pm_job_duration(job, "duration", duration_ns);
}

struct pm_error *record_flags_read(struct invocation *invocation,
				   struct pm_recorder_options *options, uint64_t *duration_ns)
{
	struct pm_job *job = invocation->job;
	const char *output = pm_job_text(job, "output", "");
	options->notes = job->notes;
	options->command = invocation->argument_count ? invocation->arguments : NULL;
	options->keeps_standard_output =
		pm_text_equal(output, "-") || pm_text_equal(output, "/dev/stdout");
	options->has_switch_events = pm_job_has(job, "switch-events");
	options->has_cpu_field = pm_job_has(job, "sample-cpu");
	options->skips_build_id_cache = pm_job_has(job, "no-buildid-cache");
	options->build_id_cache = pm_job_text(job, "buildid-dir", NULL);
	options->has_data_addresses = pm_job_has(job, "data");
	PM_TRY(record_target_read(job, options));
	PM_TRY(read_events(job, options));
	PM_TRY(read_call_graph(job, options));
	PM_TRY(read_branches(job, options));
	PM_TRY(read_clock(job, options));
	return read_numbers(job, options, duration_ns);
}
