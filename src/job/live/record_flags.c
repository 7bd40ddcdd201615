#include "job/live/record_flags.h"

#include "base/text.h"
#include "job/live/record_target.h"
#include "os/kernel.h"
#include "perfdata/constants.h"
#include "perfdata/wait_sources.h"
#include "record/events/kernel.h"

#include <limits.h>
#include <linux/perf_event.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

#define MAX_FREQUENCY_HZ 1000000
#define MAX_RING_PAGES (1 << 18)
#define MAX_ZSTD_LEVEL 22
#define BRANCH_PRIV_SAVE (1 << 18) /* not in the headers before Linux 6.1 */

enum { EVENTS, FILTER };

PM_DEFINE_OPTIONS(pm_record_options, .duration_ns = 0);

static struct pm_recorder_options *recorder_of(const struct pm_flag_value *value)
{
	return &((struct pm_record_options *)value->options)->recorder;
}

static struct pm_error *read_id(const struct pm_flag_value *value)
{
	const struct pm_record_options *options = value->options;
	uint64_t id;
	if (!pm_text_parse_u64(value->text, &id) || !id || id > INT_MAX)
		return pm_flag_refuse(value, "%s ids",
				      value->field == &options->tids ? "thread" : "process");
	return PM_SETTINGS_PUSH(value->settings, (pm_pids *)value->field, (pid_t)id);
}

static struct pm_error *read_call_graph(const struct pm_flag_value *value)
{
	struct pm_recorder_options *recorder = recorder_of(value);
	uint64_t bytes = 0;
	recorder->stack_dump_bytes = 0;
	if (!pm_text_starts_with(value->text, "dwarf,"))
		return pm_read_keyword(value);
	if (!pm_text_parse_u64(value->text + strlen("dwarf,"), &bytes) || !bytes ||
	    bytes > PM_MAX_STACK_DUMP_BYTES)
		return pm_error_new(PM_EUSAGE,
				    "--call-graph dwarf,BYTES takes 1 to %d bytes, not '%s'",
				    PM_MAX_STACK_DUMP_BYTES, value->text);
	recorder->stack_dump_bytes = (uint32_t)bytes;
	recorder->call_graph = PM_CALL_GRAPH_DWARF;
	return NULL;
}

static struct pm_error *read_branch_kind(const struct pm_flag_value *value)
{
	static const struct pm_keyword kinds[] = {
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
	uint64_t kind = 0;
	if (pm_text_parse_u64(value->text, &kind))
		return pm_error_new(PM_EUSAGE, "in record, as in perf's, -j picks branches and is "
					       "not --jobs; leave it out, or write -j any,u");
	PM_TRY(pm_flag_choose(value, kinds, &kind));
	recorder_of(value)->branch_filter |= kind;
	return NULL;
}

static struct pm_error *read_clock(const struct pm_flag_value *value)
{
	struct pm_flag_value plain = *value;
	/* The manuals of JIT compilers say `-k 1` or `-k mono`. */
	if (pm_text_equal(plain.text, "1") || pm_text_equal(plain.text, "mono"))
		plain.text = "monotonic";
	if (strncasecmp(plain.text, "CLOCK_", strlen("CLOCK_")) == 0)
		plain.text += strlen("CLOCK_");
	recorder_of(value)->has_clock_id = true;
	return pm_read_keyword(&plain);
}

static struct pm_error *read_frequency(const struct pm_flag_value *value)
{
	if (!pm_text_equal(value->text, "max"))
		return pm_read_number(value);
	recorder_of(value)->frequency_hz =
		(uint64_t)pm_kernel_setting(PM_MAX_SAMPLE_RATE_PATH, PM_DEFAULT_FREQUENCY_HZ);
	return NULL;
}

static struct pm_error *read_compression(const struct pm_flag_value *value)
{
	struct pm_recorder_options *recorder = recorder_of(value);
	recorder->zstd_level = 1;
	if (*value->text)
		PM_TRY(pm_read_number(value));
	recorder->never_compresses = !recorder->zstd_level;
	return NULL;
}

/** A number is pages, and one with a unit is bytes. Either is rounded up to a power of two. */
static struct pm_error *read_ring_size(const struct pm_flag_value *value)
{
	size_t *ring_pages = value->field;
	uint64_t pages;
	bool is_pages = pm_text_parse_u64(value->text, &pages);
	PM_TRY(is_pages ? pm_read_number(value) : pm_read_size(value));
	if (!is_pages)
		pages = (*ring_pages - 1) / (uint64_t)sysconf(_SC_PAGESIZE) + 1;
	if (pages > MAX_RING_PAGES)
		return pm_error_new(PM_EUSAGE, "--mmap-pages takes at most %d pages",
				    MAX_RING_PAGES);
	for (*ring_pages = 1; *ring_pages < pages;)
		*ring_pages *= 2;
	return NULL;
}

static const struct pm_keyword call_graphs[] = { { "fp", PM_CALL_GRAPH_FP },
						 { "dwarf", PM_CALL_GRAPH_DWARF },
						 { "lbr", PM_CALL_GRAPH_LBR },
						 { 0 } };
static const struct pm_keyword branch_sources[] = { { "auto", PM_BRANCHES_AUTO },
						    { "hardware", PM_BRANCHES_HARDWARE },
						    { "look-ahead", PM_BRANCHES_LOOK_AHEAD },
						    { 0 } };
static const struct pm_keyword clocks[] = { { "monotonic", CLOCK_MONOTONIC },
					    { "monotonic_raw", CLOCK_MONOTONIC_RAW },
					    { "realtime", CLOCK_REALTIME },
					    { "boottime", CLOCK_BOOTTIME },
					    { 0 } };

#define AS(kind, ...) PM_AS_##kind(pm_record_options, __VA_ARGS__)

const struct pm_flag pm_record_flags[] = {
	{ "output", 'o', "OUT", "where to write (perf.data); - is standard output", PM_AS_OUTPUT },
	{ "pid", 'p', "PID,...", "record running processes, and those below them",
	  AS(CUSTOM, pids, read_id), .separator = ',' },
	{ "tid", 't', "TID,...", "record single threads", AS(CUSTOM, tids, read_id),
	  .separator = ',' },
	{ "uid", 'u', "USER", "record the processes of a user", AS(TEXT, user) },
	{ "all-cpus", 'a', NULL, "record the whole system", AS(SWITCH, has_all_cpus) },
	{ "cpu", 'C', "LIST", "record all that runs on these CPUs: 0-3,8", AS(TEXT, cpus) },
	{ "cgroup", 'G', "NAME,...", "record a control group: one for all events, or one for each",
	  AS(WORDS, cgroups, ',') },
	{ "no-inherit", 'i', NULL, "leave out the target's children and new threads",
	  AS(SWITCH, recorder.skips_descendants) },
	{ "delay", 'D', "MS", "start sampling after this long, or sample only in 10-20,30-40",
	  AS(WORDS, delays, ',') },
	{ "max-size", 0, "SIZE", "stop recording once the file is this big: 500M",
	  AS(SIZE, recorder.max_file_bytes) },
	{ "duration", 0, "TIME", "stop recording after this long: 30, 0.5, 200ms, 10m",
	  AS(DURATION, duration_ns) },
	{ "branches", 'b', NULL, "record taken branches, for profile-guided optimization",
	  AS(SWITCH, wants_branches) },
	{ "branch-any", 0, NULL, "perf's name for --branches", AS(SWITCH, wants_branches) },
	{ "branch-filter", 'j', "KIND,...", "record these branches: any, any_call, cond, u, k...",
	  AS(CUSTOM, recorder.branch_filter, read_branch_kind), .separator = ',' },
	{ "branch-source", 0, "SOURCE", "auto, hardware or look-ahead",
	  AS(KEYWORD, recorder.branches, branch_sources) },
	{ "burst", 0, "N", "taken branches in each look-ahead sample (256; at most 2048)",
	  AS(NUMBER, recorder.burst_length, 2, PM_MAX_BURST_LENGTH) },
	{ "always-stop", 0, NULL,
	  "without an agent, stop a main thread even if others may see EINTR",
	  AS(SWITCH, recorder.always_stops) },
	{ "no-agent", 0, NULL, "load no library into the command; compute branches from outside",
	  AS(SWITCH, recorder.avoids_agent) },
	{ "event", 'e', "EVENT,...", "cycles, cpu-clock:u, cpu/event=0xc4/, sched:*, {A,B}...",
	  AS(TAGGED_WORD, events, EVENTS) },
	{ "pfm-events", 0, "EVENT,...", "the same; both take the names of libpfm4",
	  AS(TAGGED_WORD, events, EVENTS) },
	{ "filter", 0, "TEST", "keep the hits of the -e before it that pass: 'pid == 1'",
	  AS(TAGGED_WORD, events, FILTER) },
	{ "all-user", 0, NULL, "sample user space only", AS(SWITCH, recorder.excludes_kernel) },
	{ "all-kernel", 0, NULL, "sample the kernel only", AS(SWITCH, recorder.excludes_user) },
	{ "freq", 'F', "HZ", "samples for each second of CPU time (999; look-ahead: 97), or max",
	  AS(INTEGER, recorder.frequency_hz, read_frequency), .lowest = 1,
	  .highest = MAX_FREQUENCY_HZ },
	{ "count", 'c', "N", "events between samples, instead of -F",
	  AS(NUMBER, recorder.period, 1, INT64_MAX) },
	{ "stacks", 'g', NULL, "record call stacks, with or without frame pointers",
	  AS(SWITCH, wants_stacks) },
	{ "call-graph", 0, "HOW", "as perf records them: fp, dwarf[,BYTES] or lbr",
	  AS(INTEGER, recorder.call_graph, read_call_graph), .keywords = call_graphs },
	{ "wall", 0, NULL, "record where threads wait, as well as where they run",
	  AS(SWITCH, wants_wall_time) },
	{ "switch-events", 0, NULL, "record when threads leave and get a CPU",
	  AS(SWITCH, recorder.has_switch_events) },
	{ "sample-cpu", 0, NULL, "record each sample's CPU", AS(SWITCH, recorder.has_cpu_field) },
	{ "data", 'd', NULL, "record the address of the data that each sample touched",
	  AS(SWITCH, recorder.has_data_addresses) },
	{ "timestamp", 'T', NULL, "record each sample's time, as is always done" },
	{ "buildid-mmap", 0, NULL, "record each mapping's build id, as is always done" },
	{ "clockid", 'k', "CLOCK", "monotonic (for JIT dumps), monotonic_raw, realtime or boottime",
	  AS(INTEGER, recorder.clock_id, read_clock), .keywords = clocks },
	{ "compression-level", 'z', "[LEVEL]", "compress with zstd (1); -z0 never does",
	  AS(INTEGER, recorder.zstd_level, read_compression), .highest = MAX_ZSTD_LEVEL },
	{ "mmap-pages", 'm', "N", "pages in each CPU's ring, or its size: 8M",
	  AS(INTEGER, recorder.ring_pages, read_ring_size), .lowest = 1,
	  .highest = MAX_RING_PAGES },
	{ "no-buildid-cache", 'N', NULL, "keep no copies of the sampled binaries in ~/.debug",
	  AS(SWITCH, recorder.skips_build_id_cache) },
	{ "buildid-dir", 0, "DIR", "keep those copies in this folder instead",
	  AS(TEXT, recorder.build_id_cache) },
	{ "dry-run", 0, NULL, "list the events that would be opened, and record nothing",
	  PM_AS_SWITCH(pm_settings, is_dry_run) },
	{ 0 },
};

static struct pm_error *add_wall_events(struct pm_recorder_options *recorder,
					struct pm_event_list *list)
{
	if (recorder->branches || recorder->has_data_addresses || recorder->excludes_user ||
	    recorder->call_graph == PM_CALL_GRAPH_LBR)
		return pm_error_new(PM_EUSAGE, "--wall does not go with --branches, --data, "
					       "--all-kernel or --call-graph lbr; record twice");
	recorder->has_switch_events = true;
	if (!recorder->call_graph)
		recorder->call_graph = PM_CALL_GRAPH_UNWOUND;
	bool has_clock = false;
	PM_VECTOR_EACH(event, &list->events)
		has_clock |= pm_text_starts_with(event->name, "cpu-clock") ||
			     pm_text_starts_with(event->name, "task-clock") ||
			     pm_text_starts_with(event->name, "cycles");
	if (!has_clock)
		PM_TRY(pm_event_list_add(list, "cpu-clock"));
	return PM_VECTOR_PUSH(&list->events,
			      (struct pm_recorder_event){ .name = "context-switches",
							  .label = PM_WAIT_STACKS_EVENT,
							  .period = 1,
							  .has_wait_stacks = true });
}

/** In the order given, since a filter is for the events before it. */
static struct pm_error *settle_events(struct pm_record_options *options, struct pm_arena *arena)
{
	PM_SCOPED(pm_event_list) list = { .arena = arena };
	PM_VECTOR_EACH(word, &options->events)
		PM_TRY(word->tag == FILTER ? pm_event_list_filter(&list, word->text) :
					     pm_event_list_add(&list, word->text));
	if (options->wants_wall_time)
		PM_TRY(add_wall_events(&options->recorder, &list));
	PM_TRY(pm_record_target_settle_cgroups(options, &list));
	if (options->recorder.excludes_kernel && options->recorder.excludes_user)
		return pm_error_new(PM_EUSAGE, "give --all-user or --all-kernel, not both");
	return pm_event_list_store(&list, &options->recorder);
}

struct pm_error *pm_record_flags_settle(struct pm_settings *settings, struct pm_notes *notes)
{
	struct pm_record_options *options = PM_OPTIONS_TO_SET(settings, pm_record_options);
	PM_TRY_ALLOC(options);
	struct pm_recorder_options *recorder = &options->recorder;
	if (settings->operands.count) {
		PM_TRY(PM_SETTINGS_PUSH(settings, &settings->operands, NULL));
		recorder->command = (char *const *)settings->operands.items;
	}
	recorder->keeps_standard_output =
		settings->output && (pm_text_equal(settings->output, "-") ||
				     pm_text_equal(settings->output, "/dev/stdout"));
	if (options->wants_stacks && !recorder->call_graph)
		recorder->call_graph = PM_CALL_GRAPH_UNWOUND;
	if ((options->wants_branches || recorder->branch_filter) && !recorder->branches)
		recorder->branches = PM_BRANCHES_AUTO;
	if (!recorder->branches && (recorder->burst_length || recorder->always_stops))
		return pm_error_new(PM_EUSAGE, "--%s needs --branches",
				    recorder->always_stops ? "always-stop" : "burst");
	PM_TRY(pm_record_target_settle(options, &settings->arena, notes));
	return settle_events(options, &settings->arena);
}
