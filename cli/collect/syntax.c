#include "cli/collect/syntax.h"

#include "base/text.h"
#include "cli/flags.h"
#include "collect/sampling.h"

#include <ctype.h>
#include <strings.h>
#include <unistd.h>

#define MAX_DURATION_S (UINT64_C(366) * 24 * 3600)
#define MAX_FREQUENCY_HZ 100000
#define MAX_RING_BYTES (4 * PM_GIB)
#define MAX_LEVEL 5

const struct pm_flag syntax_recording_flags[] = {
	{ "pid", 0, "PID,...",
	  "these processes and their new children (default: the whole system)" },
	{ "collectsec", 0, "N", "stop after N seconds" },
	{ "threadtime", 0, NULL, "blocked time as well as CPU time" },
	{ "offcpu", 0, NULL, "blocked time only" },
	{ "hwevents", 0, NULL, "also cycles, instructions, branches and cache misses" },
	{ "system", 0, NULL, "also major and minor page faults" },
	{ "sdt", 0, "PROVIDER:NAME,...",
	  "SystemTap probes; may have wildcards, and FILE: in front" },
	{ "tracepoints", 0, "GROUP:NAME,...", "kernel tracepoints" },
	{ "frequency", 0, "HZ", "CPU samples per second (default: 1000)" },
	{ "buffersize", 0, "SIZE", "of each CPU's ring: pages, or bytes with B, K, M or G" },
	{ "gccollectonly", 0, NULL, "only garbage collections and exceptions, at little cost" },
	{ "gconly", 0, NULL, "only those, with allocation ticks and JIT events" },
	{ "gcwithheap", 0, NULL, "only garbage collections, with what survives and moves" },
	{ "events", 0, "GROUP,...", "these groups of runtime events in place of the default ones" },
	{ "rawevents", 0, "EVENT,...", "also these LTTng user-space events" },
	{ "providers", 0, "NAME[:KEYWORDS[:LEVEL]],...", "also these EventPipe providers" },
	{ "noperf", 0, NULL, "no CPU samples or blocked time" },
	{ "nolttng", 0, NULL, "do not use LTTng" },
	{ "noeventpipe", 0, NULL, "no runtime events through EventPipe" },
	{ "dry-run", 0, NULL, "list the events that would be recorded, and stop" },
	{ 0 },
};

const struct pm_flag syntax_stop_flags[] = {
	{ "from", 0, "DIR", "finish the raw data that a failed `collect` kept in DIR" },
	{ 0 },
};

const struct pm_flag syntax_view_flags[] = {
	{ "processfilter", 0, "NAME", "only threads of this name" },
	{ "graphtype", 0, "caller|callee", "which way call graphs run (default: callee)" },
	{ "perfopt", 0, "FLAGS", "more flags for `perfmill report`" },
	{ "viewer", 0, "perf|lttng", "the samples (default), or the events through babeltrace" },
	{ 0 },
};

const struct pm_flag syntax_install_flags[] = {
	{ "dry-run", 0, NULL, "show the commands, and change nothing" },
	{ "force", 0, NULL, "accepted; nothing is ever asked" },
	{ 0 },
};

static const struct pm_flag common_flags[] = {
	{ "quiet", 'q' },
	{ "verbose", 'v' },
	{ "help", 'h' },
	{ 0 },
};

static const struct pm_flag *find_flag(const struct pm_flag *flags, const char *name)
{
	for (; flags->name; flags++) {
		if (!strcasecmp(flags->name, name) ||
		    (flags->letter && flags->letter == tolower((unsigned char)*name) && !name[1]))
			return flags;
	}
	return NULL;
}

/** Scripts give perfcollect's flags to any action, such as those of `start` to `stop`. */
static const struct pm_flag *find_any_flag(const char *name)
{
	const struct pm_flag *const tables[] = { syntax_recording_flags, syntax_view_flags,
						 syntax_install_flags };
	const struct pm_flag *flag = NULL;
	for (size_t i = 0; i < PM_COUNTOF(tables) && !flag; i++)
		flag = find_flag(tables[i], name);
	return flag;
}

static bool is_drop_in(const struct invocation *invocation)
{
	return pm_text_equal(invocation->command->name, "perfcollect");
}

static struct pm_error *reject_flag(const struct invocation *invocation,
				    const struct pm_flag *flags, const char *name)
{
	struct suggestion suggestion = { .typed = name };
	for (; flags->name; flags++)
		suggestion_consider(&suggestion, flags->name);
	PM_AUTO(pm_error) error =
		suggestion.best ?
			pm_error_new(PM_EUSAGE, "there is no flag -%s here; did you mean -%s?",
				     name, suggestion.best) :
			pm_error_new(PM_EUSAGE, "there is no flag -%s here; -help lists them",
				     name);
	/* Ignoring a dry run would do for real what the user only meant to look at. */
	if (!is_drop_in(invocation) || !strncasecmp(name, "dry", 3))
		return PM_MOVE(error);
	pm_notes_add(invocation->job->notes, PM_NOTE_WARNING, "%s", pm_error_message(error));
	return NULL;
}

/** @next is the place of the argument after @word, and moves past a value taken from there. */
static struct pm_error *parse_flag(struct invocation *invocation, const struct pm_flag *flags,
				   const char *word, int *next)
{
	const char *equals = strchrnul(word, '=');
	PM_AUTO_FREE char *name = strndup(word, (size_t)(equals - word));
	PM_TRY_ALLOC(name);
	const struct pm_flag *flag = find_flag(flags, name);
	if (!flag)
		flag = find_flag(common_flags, name);
	if (!flag) {
		flag = find_any_flag(name);
		*next += flag && flag->argument && !*equals;
		return reject_flag(invocation, flags, name);
	}
	const char *value = *equals ? equals + 1 : "";
	if (*equals && !flag->argument)
		return pm_error_new(PM_EUSAGE, "-%s takes no value", flag->name);
	if (flag->argument && !*equals && *next < invocation->argument_count)
		value = invocation->arguments[(*next)++];
	if (flag->argument && !*value)
		return pm_error_new(PM_EUSAGE, "-%s needs a value: %s", flag->name, flag->argument);
	return pm_job_set(invocation->job, flag->name, value);
}

struct pm_error *syntax_parse(struct invocation *invocation, const struct pm_flag *flags,
			      const char **out_operand)
{
	for (int next = 0; next < invocation->argument_count;) {
		const char *word = invocation->arguments[next++];
		if (word[0] == '-' && word[1])
			PM_TRY(parse_flag(invocation, flags, word + 1 + (word[1] == '-'), &next));
		else if (out_operand && !*out_operand)
			*out_operand = word;
		else if (is_drop_in(invocation))
			pm_notes_add(invocation->job->notes, PM_NOTE_WARNING, "ignored '%s'", word);
		else
			return pm_error_new(PM_EUSAGE,
					    "'%s' is one word too many; -help has the usage", word);
	}
	return NULL;
}

static struct pm_error *read_pids(struct pm_job *job, struct pm_collect_options *options)
{
	const char *const *values;
	size_t count;
	PM_TRY(pm_job_list(job, "pid", ',', &values, &count));
	for (size_t i = 0; i < count; i++) {
		uint64_t pid;
		if (!pm_text_parse_u64(values[i], &pid) || !pid || pid > INT32_MAX)
			return pm_error_new(PM_EUSAGE, "-pid takes process ids, not '%s'",
					    values[i]);
		bool is_repeat = false;
		PM_VECTOR_EACH(known, &options->pids)
			is_repeat |= *known == (int32_t)pid;
		if (!is_repeat)
			PM_TRY(PM_VECTOR_PUSH(&options->pids, (int32_t)pid));
	}
	return NULL;
}

/** Rounds up to a power of two, as perf does. */
static struct pm_error *read_ring_size(const char *text, size_t *out_pages)
{
	static const char units[] = "BKMG";
	const uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE);
	const char *next = text;
	uint64_t bytes = 0;
	pm_text_scan_u64(&next, 10, &bytes);
	const char *unit = *next ? strchr(units, toupper((unsigned char)*next)) : NULL;
	bytes = pm_saturating_multiply(bytes,
				       unit ? UINT64_C(1) << 10 * (unit - units) : page_size);
	if (!bytes || bytes > MAX_RING_BYTES || next[unit != NULL])
		return pm_error_new(
			PM_EUSAGE,
			"-buffersize takes pages, or a size up to 4G such as 8M, not '%s'", text);
	for (*out_pages = 1; *out_pages * page_size < bytes;)
		*out_pages *= 2;
	return NULL;
}

static struct pm_error *read_provider(struct pm_job *job, const char *text, struct pm_provider *out)
{
	size_t length = 0;
	while (isascii(text[length]) && isgraph(text[length]) && text[length] != ':')
		length++;
	const char *next = text + length;
	uint64_t level = MAX_LEVEL;
	*out = (struct pm_provider){ pm_arena_copy(&job->arena, text, length), UINT64_MAX };
	PM_TRY_ALLOC(out->name);
	bool is_valid = length > 0;
	if (*next == ':') {
		next += pm_text_starts_with(next, ":0x") ? strlen(":0x") : 1;
		is_valid &= pm_text_scan_u64(&next, 16, &out->keywords);
	}
	if (*next == ':') {
		next++;
		is_valid &= pm_text_scan_u64(&next, 10, &level);
	}
	if (!is_valid || *next || level > MAX_LEVEL)
		return pm_error_new(
			PM_EUSAGE,
			"-providers takes a name, then hexadecimal keywords and a level up "
			"to 5, as in My-Source:0x3:4, not '%s'",
			text);
	out->level = (uint32_t)level;
	return NULL;
}

static struct pm_error *read_sources(struct pm_job *job, struct pm_collect_options *options)
{
	const char *const *values;
	size_t count;
	PM_TRY(pm_job_list(job, "sdt", ',', &values, &count));
	for (size_t i = 0; i < count; i++) {
		if (!strchr(values[i], ':'))
			return pm_error_new(PM_EUSAGE,
					    "-sdt takes PROVIDER:NAME, such as 'shop:*', not '%s'",
					    values[i]);
		PM_TRY(PM_VECTOR_PUSH(&options->probes, values[i]));
	}
	PM_TRY(pm_job_list(job, "tracepoints", ',', &values, &count));
	for (size_t i = 0; i < count; i++) {
		if (!strchr(values[i], ':'))
			return pm_error_new(PM_EUSAGE,
					    "-tracepoints takes GROUP:NAME, such as "
					    "syscalls:sys_enter_write, not '%s'",
					    values[i]);
		PM_TRY(PM_VECTOR_PUSH(&options->tracepoints, values[i]));
	}
	PM_TRY(pm_job_list(job, "providers", ',', &values, &count));
	PM_TRY(PM_VECTOR_RESIZE(&options->providers, count));
	for (size_t i = 0; i < count; i++)
		PM_TRY(read_provider(job, values[i], &options->providers.items[i]));
	return NULL;
}

/** The first preset wins. Each turns the samples off, and overrides -events and -rawevents. */
static struct pm_error *read_selection(struct pm_job *job, const char *default_groups,
				       struct pm_collect_options *options)
{
	static const char *const presets[][2] = { { "gccollectonly", PM_PRESET_GC_COLLECT_ONLY },
						  { "gconly", PM_PRESET_GC_ONLY },
						  { "gcwithheap", PM_PRESET_GC_WITH_HEAP } };
	struct pm_event_choice *selection = &options->selection;
	for (size_t i = 0; i < PM_COUNTOF(presets); i++) {
		if (!pm_job_has(job, presets[i][0]))
			continue;
		if (pm_job_has(job, "events") || pm_job_has(job, "rawevents"))
			pm_notes_add(job->notes, PM_NOTE_WARNING,
				     "-%s overrides -events and -rawevents", presets[i][0]);
		options->without_samples = presets[i][0];
		return pm_event_choice_add_groups(selection, presets[i][1]);
	}
	if (!pm_job_has(job, "events"))
		PM_TRY(pm_event_choice_add_groups(selection, default_groups));
	PM_VECTOR_EACH(setting, &job->settings) {
		if (pm_text_equal(setting->name, "events"))
			PM_TRY(pm_event_choice_add_groups(selection, setting->value));
		else if (pm_text_equal(setting->name, "rawevents"))
			pm_event_choice_add_events(selection, setting->value);
	}
	return pm_buffer_check(&selection->lttng_events);
}

struct pm_error *syntax_read_options(struct pm_job *job, const char *default_groups,
				     struct pm_collect_options *options)
{
	options->frequency_hz = PM_COLLECT_FREQUENCY_HZ;
	PM_TRY(read_pids(job, options));
	PM_TRY(pm_job_number(job, "collectsec", 0, MAX_DURATION_S, &options->duration_s));
	PM_TRY(pm_job_number(job, "frequency", 1, MAX_FREQUENCY_HZ, &options->frequency_hz));
	if (pm_job_has(job, "buffersize"))
		PM_TRY(read_ring_size(pm_job_text(job, "buffersize", ""), &options->ring_pages));
	PM_TRY(read_sources(job, options));
	PM_TRY(read_selection(job, default_groups, options));
	options->without_lttng = pm_job_has(job, "nolttng");
	options->without_eventpipe = pm_job_has(job, "noeventpipe");
	if (pm_job_has(job, "noperf"))
		options->without_samples = "noperf";
	if (options->without_samples)
		return NULL;
	options->has_scheduler_events = pm_job_has(job, "threadtime") || pm_job_has(job, "offcpu");
	options->has_hardware_events = pm_job_has(job, "hwevents");
	options->has_faults = pm_job_has(job, "system");
	if (pm_job_has(job, "offcpu") && !pm_job_has(job, "threadtime"))
		options->without_samples = "offcpu";
	return NULL;
}

void syntax_put_flags(const char *heading, const struct pm_flag *flags, struct pm_buffer *out)
{
	const size_t column = 28;
	pm_buffer_printf(out, "\n%s:\n", heading);
	for (; flags->name; flags++) {
		size_t start = out->size;
		pm_buffer_printf(out, "  -%s%s%s", flags->name, flags->argument ? " " : "",
				 flags->argument ? flags->argument : "");
		if (out->size - start + 2 > column) {
			pm_buffer_char(out, '\n');
			start = out->size;
		}
		pm_buffer_fill(out, ' ', column - (out->size - start));
		pm_buffer_printf(out, "%s\n", flags->help);
	}
}

void syntax_put_recording_help(struct pm_buffer *out)
{
	syntax_put_flags("Flags for recording, with one dash or two", syntax_recording_flags, out);
	pm_buffer_text(out, "\nGroups for -events (perfcollect's long names work too):\n");
	pm_event_choice_put_groups(out);
}
