#include "job/live/record_target.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/kernel.h"

#include <pwd.h>

static struct pm_error *settle_user(const char *name, struct pm_recorder_options *recorder)
{
	const struct passwd *entry = getpwnam(name);
	uint64_t number = 0;
	if (!entry && (!pm_text_parse_u64(name, &number) || number >= UINT32_MAX))
		return pm_error_new(PM_EUSAGE, "there is no user '%s'; give a name or a number",
				    name);
	recorder->has_user = true;
	recorder->user = entry ? entry->pw_uid : (uid_t)number;
	return NULL;
}

static struct pm_error *settle_cpus(const char *list, struct pm_recorder_options *recorder)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	const char *present = pm_kernel_cpus("present", &text);
	if (!pm_cpu_list_has(present, pm_cpu_list_last(list)))
		return pm_error_new(PM_EUSAGE,
				    "--cpu takes a list such as 0-3,8 out of %s, not '%s'", present,
				    list);
	recorder->cpus = list;
	return NULL;
}

static bool parse_window(const char *text, bool may_be_open, struct pm_time_window *out)
{
	uint64_t start_ms;
	uint64_t end_ms = UINT64_MAX;
	if (!pm_text_scan_u64(&text, 10, &start_ms))
		return false;
	if (*text ? *text != '-' || !pm_text_parse_u64(text + 1, &end_ms) : !may_be_open)
		return false;
	out->start_ns = pm_saturating_multiply(start_ms, PM_NS_PER_MS);
	out->end_ns = pm_saturating_multiply(end_ms, PM_NS_PER_MS);
	return out->start_ns < out->end_ns;
}

static struct pm_error *settle_delays(struct pm_record_options *options, struct pm_arena *arena)
{
	const char **words = options->delays.items;
	size_t count = options->delays.count;
	if (!count || pm_text_equal(words[count - 1], "0"))
		return NULL;
	struct pm_time_window *windows = pm_arena_allocate(arena, count * sizeof(*windows));
	PM_TRY_ALLOC(windows);
	for (size_t i = 0; i < count; i++) {
		if (!parse_window(words[i], count == 1, &windows[i]) ||
		    (i && windows[i].start_ns < windows[i - 1].end_ns))
			return pm_error_new(PM_EUSAGE,
					    "--delay takes milliseconds, as 500 or as rising "
					    "ranges such as 10-20,30-40, not '%s'",
					    words[i]);
	}
	options->recorder.windows = windows;
	options->recorder.window_count = count;
	return NULL;
}

/** The narrowest target wins. -C with -a is the usual way to write -C, so that gets no note. */
static void note_overridden_targets(const struct pm_record_options *options, struct pm_notes *notes)
{
	static const char *const names[] = { "pid", "tid", "uid", "cpu", "all-cpus" };
	const bool is_given[] = { options->pids.count, options->tids.count, options->user,
				  options->cpus, options->has_all_cpus };
	size_t winner = 0;
	while (winner < PM_COUNTOF(names) - 2 && !is_given[winner])
		winner++;
	for (size_t i = winner + 1; winner < PM_COUNTOF(names) - 2 && i < PM_COUNTOF(names); i++) {
		if (is_given[i])
			pm_notes_add(notes, PM_NOTE_SUMMARY, "--%s overrides --%s", names[winner],
				     names[i]);
	}
}

struct pm_error *pm_record_target_settle(struct pm_record_options *options, struct pm_arena *arena,
					 struct pm_notes *notes)
{
	struct pm_recorder_options *recorder = &options->recorder;
	PM_TRY(settle_delays(options, arena));
	note_overridden_targets(options, notes);
	const pm_pids *ids = options->pids.count ? &options->pids : &options->tids;
	recorder->pids = ids->items;
	recorder->pid_count = ids->count;
	recorder->names_threads = ids->count && ids == &options->tids;
	if (ids->count)
		return NULL;
	if (options->user)
		return settle_user(options->user, recorder);
	recorder->is_system_wide = options->cpus || options->has_all_cpus;
	return options->cpus ? settle_cpus(options->cpus, recorder) : NULL;
}

struct pm_error *pm_record_target_settle_cgroups(struct pm_record_options *options,
						 struct pm_event_list *list)
{
	const char **names = options->cgroups.items;
	size_t count = options->cgroups.count;
	if (!count)
		return NULL;
	if (options->recorder.pid_count || options->recorder.has_user)
		return pm_error_new(PM_EUSAGE,
				    "-G picks from the whole system; leave out -p, -t and -u");
	/* An empty variable in a script must not turn one group into the whole system. */
	if (count == 1 && !*names[0])
		return pm_error_new(PM_EUSAGE, "-G takes the name of a control group");
	if (count > PM_MAX(list->events.count, 1))
		return pm_error_new(PM_EUSAGE, "-G takes one group for each event; repeat the "
					       "event, as in -e cycles,cycles -G one,two");
	options->recorder.is_system_wide = true;
	if (!list->events.count)
		options->recorder.default_cgroup = names[0];
	for (size_t i = 0; i < list->events.count; i++) {
		const char *name = count == 1 ? names[0] : i < count ? names[i] : "";
		list->events.items[i].cgroup = *name ? name : NULL;
	}
	return NULL;
}
