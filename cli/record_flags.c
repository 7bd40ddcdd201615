#include "cli/record_flags.h"

#include "base/text.h"
#include "job/duration.h"
#include "record/event_list.h"

#include <limits.h>
#include <time.h>

#define MAX_FREQUENCY_HZ 1000000
#define MAX_RING_PAGES (1 << 18)
#define MAX_ZSTD_LEVEL 22

const struct pm_flag record_flags[] = {
	{ "output", 'o', "OUT", "where to write (perf.data); - is standard output" },
	{ "pid", 'p', "PID,...", "record running processes" },
	{ "all-cpus", 'a', NULL, "record the whole system" },
	{ "duration", 0, "TIME", "stop recording after this long: 30, 0.5, 200ms, 10m" },
	{ "branches", 'b', NULL, "record taken branches, for profile-guided optimization" },
	{ "branch-source", 0, "SOURCE", "auto, hardware or look-ahead" },
	{ "burst", 0, "N", "taken branches in each look-ahead sample (256; at most 2048)" },
	{ "always-stop", 0, NULL, "longer bursts of a main thread; its siblings may see EINTR" },
	{ "event", 'e', "EVENT,...",
	  "cycles, cpu-clock:u, r20c4, sched:sched_switch, sched:*, {A,B}..." },
	{ "freq", 'F', "HZ", "samples for each second of CPU time (999; look-ahead: 97)" },
	{ "count", 'c', "N", "events between samples, instead of -F" },
	{ "stacks", 'g', NULL, "record call stacks, with or without frame pointers" },
	{ "call-graph", 0, "HOW", "as perf records them: fp, dwarf[,BYTES] or lbr" },
	{ "switch-events", 0, NULL, "record when threads leave and get a CPU" },
	{ "sample-cpu", 0, NULL, "record each sample's CPU" },
	{ "clockid", 'k', "CLOCK",
	  "monotonic (for JIT dumps), monotonic_raw, realtime or boottime" },
	{ "compression-level", 'z', "[LEVEL]", "compress with zstd (1); -z0 never does" },
	{ "mmap-pages", 'm', "N", "pages in each CPU's ring, a power of two" },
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

static struct pm_error *read_pids(struct pm_job *job, struct pm_recorder_options *options)
{
	const char *const *words;
	PM_TRY(pm_job_list(job, "pid", ',', &words, &options->pid_count));
	pid_t *pids = pm_arena_allocate(&job->arena, (options->pid_count + 1) * sizeof(*pids));
	PM_TRY_ALLOC(options->pids = pids);
	for (size_t i = 0; i < options->pid_count; i++) {
		uint64_t pid;
		if (!pm_text_parse_u64(words[i], &pid) || !pid || pid > INT_MAX)
			return pm_error_new(PM_EUSAGE, "--pid takes process ids, not '%s'",
					    words[i]);
		pids[i] = (pid_t)pid;
	}
	return NULL;
}

static struct pm_error *read_events(struct pm_job *job, struct pm_recorder_options *options)
{
	const char *const *words;
	size_t count;
	PM_TRY(pm_job_list(job, "event", ',', &words, &count));
	return pm_event_list_parse(words, count, &job->arena, options);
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

static struct pm_error *read_branches(const struct pm_job *job, struct pm_recorder_options *options)
{
	static const struct choice sources[] = { { "auto", PM_BRANCHES_AUTO },
						 { "hardware", PM_BRANCHES_HARDWARE },
						 { "look-ahead", PM_BRANCHES_LOOK_AHEAD },
						 { 0 } };
	options->always_stops = pm_job_has(job, "always-stop");
	if (!pm_job_has(job, "branches") && !pm_job_has(job, "branch-source")) {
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

static struct pm_error *read_numbers(const struct pm_job *job, struct pm_recorder_options *options,
				     uint64_t *duration_ns)
{
	uint64_t pages = 0;
	uint64_t level = pm_job_has(job, "compression-level");
	PM_TRY(pm_job_number(job, "freq", 1, MAX_FREQUENCY_HZ, &options->frequency_hz));
	PM_TRY(pm_job_number(job, "count", 1, INT64_MAX, &options->period));
	PM_TRY(pm_job_number(job, "mmap-pages", 1, MAX_RING_PAGES, &pages));
	if (*pm_job_text(job, "compression-level", ""))
		PM_TRY(pm_job_number(job, "compression-level", 0, MAX_ZSTD_LEVEL, &level));
	options->ring_pages = pages;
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
	options->is_system_wide = pm_job_has(job, "all-cpus");
	options->keeps_standard_output =
		pm_text_equal(output, "-") || pm_text_equal(output, "/dev/stdout");
	options->has_switch_events = pm_job_has(job, "switch-events");
	options->has_cpu_field = pm_job_has(job, "sample-cpu");
	options->skips_build_id_cache = pm_job_has(job, "no-buildid-cache");
	options->build_id_cache = pm_job_text(job, "buildid-dir", NULL);
	PM_TRY(read_pids(job, options));
	PM_TRY(read_events(job, options));
	PM_TRY(read_call_graph(job, options));
	PM_TRY(read_branches(job, options));
	PM_TRY(read_clock(job, options));
	return read_numbers(job, options, duration_ns);
}
