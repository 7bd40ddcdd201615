/* The flags that mean the same in every command. */
#include "base/text.h"
#include "job/settings.h"
#include "job/time_flag.h"
#include "pipeline/labels.h"

#define SWITCH(member) PM_AS_SWITCH(pm_settings, member)
#define TEXT(member) PM_AS_TEXT(pm_settings, member)

const struct pm_flag pm_search_flags[] = {
	{ "binary", 0, "ELF", "a program, a library or a build tree; may repeat",
	  PM_AS_WORDS(pm_settings, binaries, 0) },
	{ "symfs", 0, "DIR", "look for recorded paths under this root", TEXT(search.symfs) },
	{ "debug-dir", 0, "DIR", "a folder of binaries and debug files; may repeat",
	  PM_AS_WORDS(pm_settings, debug_directories, 0) },
	{ "buildid-dir", 0, "DIR", "the build-id cache (default: ~/.debug)", TEXT(search.cache) },
	{ "vmlinux", 0, "ELF", "the recorded kernel's image", TEXT(search.vmlinux) },
	{ "kallsyms", 0, "FILE", "a copy of the recorded kernel's /proc/kallsyms",
	  TEXT(search.kallsyms) },
	{ "jit-dir", 0, "DIR", "a folder with the perf-PID.map and jit-PID.dump files",
	  TEXT(pipeline.jit_directory) },
	{ "guestvmlinux", 0, "ELF", "a guest kernel's image", TEXT(search.guest_vmlinux) },
	{ "guestkallsyms", 0, "FILE", "a copy of a guest's /proc/kallsyms",
	  TEXT(search.guest_kallsyms) },
	{ "guestmount", 0, "DIR", "a folder with each guest's root, as DIR/PID",
	  TEXT(search.guest_mount) },
	{ "guest-code", 0, NULL, "guests run the code of their hypervisor process",
	  SWITCH(pipeline.guest_code) },
	{ "no-inline", 0, NULL, "names from symbol tables only: no inline frames or lines",
	  SWITCH(hides_inlines) },
	{ 0 },
};

static struct pm_error *read_id(const struct pm_flag_value *value)
{
	__typeof__(value->settings->pipeline.filter.pids) *ids = value->field;
	uint64_t id;
	if (!pm_text_parse_u64(value->text, &id) || id > INT32_MAX)
		return pm_flag_refuse(value, "numbers with commas between");
	return PM_SETTINGS_PUSH(value->settings, ids, (int32_t)id);
}

const struct pm_flag pm_filter_flags[] = {
	{ "event", 0, "NAME,...", "only samples of these events",
	  PM_AS_WORDS(pm_settings, pipeline.filter.events, ',') },
	{ "pid", 0, "PID,...", "only these processes",
	  PM_AS_CUSTOM(pm_settings, pipeline.filter.pids, read_id), .separator = ',' },
	{ "tid", 0, "TID,...", "only these threads",
	  PM_AS_CUSTOM(pm_settings, pipeline.filter.tids, read_id), .separator = ',' },
	{ "comm", 0, "NAME,...", "only threads with these names",
	  PM_AS_WORDS(pm_settings, pipeline.filter.comms, ',') },
	{ "time", 0, "A,B", "only from A to B: 1067.25,1068 on the clock, +1,+2 or 10%-30%",
	  PM_AS_CUSTOM(pm_settings, pipeline.filter.has_time, pm_read_time_range) },
	{ 0 },
};

const struct pm_flag pm_stack_flags[] = {
	{ "labels", 0, "KEY,...",
	  "what to keep beside each stack (default: " PM_DEFAULT_LABELS "), or none",
	  TEXT(labels) },
	{ "no-kernel", 0, NULL, "leave kernel frames out of a recording's stacks",
	  SWITCH(drops_kernel_frames) },
	{ 0 },
};

static struct pm_error *read_itrace(const struct pm_flag_value *value)
{
	return pm_itrace_parse(value->text, value->field);
}

const struct pm_flag pm_pipeline_flags[] = {
	{ "jobs", 'j', "N", "threads to use (default: the processors, at most 16)", PM_AS_JOBS },
	{ "no-unwind", 0, NULL, "ignore register and stack dumps", SWITCH(ignores_stack_data) },
	{ "reject-stack-data", 0, NULL, "refuse recordings that hold such dumps",
	  SWITCH(rejects_stack_data) },
	{ "raw-chains", 0, NULL, "show call chains unchecked, as perf does, false callers included",
	  SWITCH(pipeline.has_raw_chains) },
	{ "itrace", 0, "[LETTERS]", "which samples to make of a hardware trace, as in perf",
	  PM_AS_CUSTOM(pm_settings, pipeline.itrace, read_itrace) },
	{ "no-itrace", 0, NULL, "leave a hardware trace undecoded",
	  SWITCH(pipeline.itrace.is_off) },
	{ "sort-memory", 0, "MIB", "memory for putting records in time order (default: 64)",
	  PM_AS_NUMBER(pm_settings, sort_memory_mib, 1, PM_MIB) },
	{ "strict", 0, NULL, "fail on damaged or incomplete input", SWITCH(is_strict) },
	{ 0 },
};

const struct pm_flag pm_message_flags[] = {
	{ "quiet", 'q', NULL, "print errors only", SWITCH(is_quiet) },
	{ "verbose", 'v', NULL, "say more", SWITCH(is_verbose) },
	{ 0 },
};
