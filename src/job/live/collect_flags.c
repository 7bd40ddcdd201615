#include "job/live/collect_flags.h"

#include "base/text.h"
#include "collect/sampling.h"

#include <ctype.h>
#include <unistd.h>

#define MAX_DURATION_S (UINT64_C(366) * 24 * 3600)
#define MAX_FREQUENCY_HZ 100000
#define MAX_RING_BYTES (4 * PM_GIB)
#define MAX_LEVEL 5

enum { GROUPS, RAW_EVENTS };

/** Of several that are given, the first here wins. */
static const struct {
	const char *flag;
	const char *groups;
} presets[] = {
	{ "gccollectonly", PM_PRESET_GC_COLLECT_ONLY },
	{ "gconly", PM_PRESET_GC_ONLY },
	{ "gcwithheap", PM_PRESET_GC_WITH_HEAP },
};

struct collect_flags {
	struct pm_collect_options options;
	pm_tagged_words events;
	bool has_preset[PM_COUNTOF(presets)];
	bool wants_thread_time;
	bool wants_off_cpu;
	bool wants_no_perf;
};

static PM_DEFINE_OPTIONS(collect_flags, .options.frequency_hz = PM_COLLECT_FREQUENCY_HZ);

static struct pm_collect_options *options_of(const struct pm_flag_value *value)
{
	return &((struct collect_flags *)value->options)->options;
}

static struct pm_error *read_pid(const struct pm_flag_value *value)
{
	uint64_t pid;
	if (!pm_text_parse_u64(value->text, &pid) || !pid || pid > INT32_MAX)
		return pm_flag_refuse(value, "process ids");
	PM_VECTOR_EACH(known, &options_of(value)->pids) {
		if (*known == (int32_t)pid)
			return NULL;
	}
	return PM_SETTINGS_PUSH(value->settings, &options_of(value)->pids, (int32_t)pid);
}

/** Rounds up to a power of two, as perf does. */
static struct pm_error *read_ring_size(const struct pm_flag_value *value)
{
	static const char units[] = "BKMG";
	const uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE);
	const char *next = value->text;
	uint64_t bytes = 0;
	pm_text_scan_u64(&next, 10, &bytes);
	const char *unit = *next ? strchr(units, toupper((unsigned char)*next)) : NULL;
	bytes = pm_saturating_multiply(bytes,
				       unit ? UINT64_C(1) << 10 * (unit - units) : page_size);
	if (!bytes || bytes > MAX_RING_BYTES || next[unit != NULL])
		return pm_flag_refuse(value, "pages, or a size up to 4G such as 8M");
	size_t *pages = &options_of(value)->ring_pages;
	for (*pages = 1; *pages * page_size < bytes;)
		*pages *= 2;
	return NULL;
}

static struct pm_error *read_provider(const struct pm_flag_value *value)
{
	const char *text = value->text;
	size_t length = 0;
	while (isascii(text[length]) && isgraph(text[length]) && text[length] != ':')
		length++;
	const char *next = text + length;
	uint64_t level = MAX_LEVEL;
	struct pm_provider provider = { pm_arena_copy(&value->settings->arena, text, length),
					UINT64_MAX };
	PM_TRY_ALLOC(provider.name);
	bool is_valid = length > 0;
	if (*next == ':') {
		next += pm_text_starts_with(next, ":0x") ? strlen(":0x") : 1;
		is_valid &= pm_text_scan_u64(&next, 16, &provider.keywords);
	}
	if (*next == ':') {
		next++;
		is_valid &= pm_text_scan_u64(&next, 10, &level);
	}
	if (!is_valid || *next || level > MAX_LEVEL)
		return pm_flag_refuse(value, "a name, then hexadecimal keywords and a level up to "
					     "5, as in My-Source:0x3:4");
	provider.level = (uint32_t)level;
	return PM_SETTINGS_PUSH(value->settings, &options_of(value)->providers, provider);
}

static struct pm_error *read_probe(const struct pm_flag_value *value)
{
	return strchr(value->text, ':') ? pm_read_word(value) :
					  pm_flag_refuse(value, "PROVIDER:NAME, such as 'shop:*'");
}

static struct pm_error *read_tracepoint(const struct pm_flag_value *value)
{
	return strchr(value->text, ':') ?
		       pm_read_word(value) :
		       pm_flag_refuse(value, "GROUP:NAME, such as syscalls:sys_enter_write");
}

#define AS(kind, ...) PM_AS_##kind(collect_flags, __VA_ARGS__)

const struct pm_flag pm_collect_flags[] = {
	{ "pid", 0, "PID,...", "these processes and their new children (default: the whole system)",
	  AS(CUSTOM, options.pids, read_pid), .separator = ',' },
	{ "collectsec", 0, "N", "stop after N seconds",
	  AS(NUMBER, options.duration_s, 0, MAX_DURATION_S) },
	{ "threadtime", 0, NULL, "blocked time as well as CPU time",
	  AS(SWITCH, wants_thread_time) },
	{ "offcpu", 0, NULL, "blocked time only", AS(SWITCH, wants_off_cpu) },
	{ "hwevents", 0, NULL, "also cycles, instructions, branches and cache misses",
	  AS(SWITCH, options.has_hardware_events) },
	{ "system", 0, NULL, "also major and minor page faults", AS(SWITCH, options.has_faults) },
	{ "sdt", 0, "PROVIDER:NAME,...", "SystemTap probes; may have wildcards, and FILE: in front",
	  AS(CUSTOM, options.probes, read_probe), .separator = ',' },
	{ "tracepoints", 0, "GROUP:NAME,...", "kernel tracepoints",
	  AS(CUSTOM, options.tracepoints, read_tracepoint), .separator = ',' },
	{ "frequency", 0, "HZ", "CPU samples per second (default: 1000)",
	  AS(NUMBER, options.frequency_hz, 1, MAX_FREQUENCY_HZ) },
	{ "buffersize", 0, "SIZE", "of each CPU's ring: pages, or bytes with B, K, M or G",
	  AS(CUSTOM, options.ring_pages, read_ring_size) },
	{ "gccollectonly", 0, NULL, "only garbage collections and exceptions, at little cost",
	  AS(SWITCH, has_preset[0]) },
	{ "gconly", 0, NULL, "only those, with allocation ticks and JIT events",
	  AS(SWITCH, has_preset[1]) },
	{ "gcwithheap", 0, NULL, "only garbage collections, with what survives and moves",
	  AS(SWITCH, has_preset[2]) },
	{ "events", 0, "GROUP,...", "these groups of runtime events in place of the default ones",
	  AS(TAGGED_WORD, events, GROUPS) },
	{ "rawevents", 0, "EVENT,...", "also these LTTng user-space events",
	  AS(TAGGED_WORD, events, RAW_EVENTS) },
	{ "providers", 0, "NAME[:KEYWORDS[:LEVEL]],...", "also these EventPipe providers",
	  AS(CUSTOM, options.providers, read_provider), .separator = ',' },
	{ "noperf", 0, NULL, "no CPU samples or blocked time", AS(SWITCH, wants_no_perf) },
	{ "nolttng", 0, NULL, "do not use LTTng", AS(SWITCH, options.without_lttng) },
	{ "noeventpipe", 0, NULL, "no runtime events through EventPipe",
	  AS(SWITCH, options.without_eventpipe) },
	{ "dry-run", 0, NULL, "list the events that would be recorded, and stop",
	  PM_AS_SWITCH(pm_settings, is_dry_run) },
	{ 0 },
};

/** A preset turns the samples off, and overrides -events and -rawevents. */
static struct pm_error *select_events(struct pm_collect_options *options,
				      const struct collect_flags *flags, const char *default_groups,
				      struct pm_notes *notes)
{
	struct pm_event_choice *selection = &options->selection;
	for (size_t i = 0; i < PM_COUNTOF(presets); i++) {
		if (!flags->has_preset[i])
			continue;
		if (flags->events.count)
			pm_notes_add(notes, PM_NOTE_WARNING, "-%s overrides -events and -rawevents",
				     presets[i].flag);
		options->without_samples = presets[i].flag;
		return pm_event_choice_add_groups(selection, presets[i].groups);
	}
	bool has_groups = false;
	PM_VECTOR_EACH(word, &flags->events)
		has_groups |= word->tag == GROUPS;
	if (!has_groups)
		PM_TRY(pm_event_choice_add_groups(selection, default_groups));
	PM_VECTOR_EACH(word, &flags->events) {
		if (word->tag == GROUPS)
			PM_TRY(pm_event_choice_add_groups(selection, word->text));
		else
			pm_event_choice_add_events(selection, word->text);
	}
	return pm_buffer_check(&selection->lttng_events);
}

struct pm_error *pm_collect_options_init(struct pm_collect_options *options,
					 const struct pm_job *job, const char *default_groups)
{
	const struct collect_flags *flags = PM_OPTIONS(job->settings, collect_flags);
	*options = flags->options;
	options->copies_files = job->settings->search.copies_files;
	PM_TRY(select_events(options, flags, default_groups, job->notes));
	if (flags->wants_no_perf)
		options->without_samples = "noperf";
	if (options->without_samples) {
		options->has_hardware_events = options->has_faults = false;
		return NULL;
	}
	options->has_scheduler_events = flags->wants_thread_time || flags->wants_off_cpu;
	if (flags->wants_off_cpu && !flags->wants_thread_time)
		options->without_samples = "offcpu";
	return NULL;
}

void pm_collect_flags_put_groups(struct pm_buffer *out)
{
	pm_buffer_text(out, "\nGroups for -events (perfcollect's long names work too):\n");
	pm_event_choice_put_groups(out);
}
