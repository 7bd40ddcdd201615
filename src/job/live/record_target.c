#include "job/live/record_target.h"

#include "base/text.h"
#include "os/clock.h"
#include "record/events/kernel.h"

#include <limits.h>
#include <pwd.h>

static struct pm_error *read_ids(struct pm_job *job, const char *flag,
				 struct pm_recorder_options *options)
{
	const char *const *words;
	PM_TRY(pm_job_list(job, flag, ',', &words, &options->pid_count));
	pid_t *pids = pm_arena_allocate(&job->arena, (options->pid_count + 1) * sizeof(*pids));
	PM_TRY_ALLOC(options->pids = pids);
	for (size_t i = 0; i < options->pid_count; i++) {
		uint64_t pid;
		if (!pm_text_parse_u64(words[i], &pid) || !pid || pid > INT_MAX)
			return pm_error_new(PM_EUSAGE, "--%s takes %s ids, not '%s'", flag,
					    options->names_threads ? "thread" : "process",
					    words[i]);
		pids[i] = (pid_t)pid;
	}
	return NULL;
}

static struct pm_error *read_user(const char *name, struct pm_recorder_options *options)
{
	const struct passwd *entry = getpwnam(name);
	uint64_t number = 0;
	if (!entry && (!pm_text_parse_u64(name, &number) || number >= UINT32_MAX))
		return pm_error_new(PM_EUSAGE, "there is no user '%s'; give a name or a number",
				    name);
	options->has_user = true;
	options->user = entry ? entry->pw_uid : (uid_t)number;
	return NULL;
}

static struct pm_error *read_cpus(const struct pm_job *job, struct pm_recorder_options *options)
{
	PM_SCOPED(pm_buffer) text = { 0 };
	const char *present = pm_kernel_cpus("present", &text);
	const char *list = pm_job_text(job, "cpu", NULL);
	if (list && !pm_cpu_list_has(present, pm_cpu_list_last(list)))
		return pm_error_new(PM_EUSAGE,
				    "--cpu takes a list such as 0-3,8 out of %s, not '%s'", present,
				    list);
	options->cpus = list;
	options->is_system_wide = list || pm_job_has(job, "all-cpus");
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

static struct pm_error *read_delay(struct pm_job *job, struct pm_recorder_options *options)
{
	if (pm_text_equal(pm_job_text(job, "delay", "0"), "0"))
		return NULL;
	const char *const *words;
	size_t count;
	PM_TRY(pm_job_list(job, "delay", ',', &words, &count));
	struct pm_time_window *windows = pm_arena_allocate(&job->arena, count * sizeof(*windows));
	PM_TRY_ALLOC(windows);
	for (size_t i = 0; i < count; i++) {
		if (!parse_window(words[i], count == 1, &windows[i]) ||
		    (i && windows[i].start_ns < windows[i - 1].end_ns))
			return pm_error_new(PM_EUSAGE,
					    "--delay takes milliseconds, as 500 or as rising "
					    "ranges such as 10-20,30-40, not '%s'",
					    words[i]);
	}
	options->windows = windows;
	options->window_count = count;
	return NULL;
}

/** The first of the flags that was given, or NULL. The others give way to it. */
static const char *narrowest_target(const struct pm_job *job)
{
	static const char *const flags[] = { "pid", "tid", "uid", "cpu", "all-cpus" };
	const char *winner = NULL;
	for (size_t i = 0; i < PM_COUNTOF(flags); i++) {
		if (!pm_job_has(job, flags[i]))
			continue;
		if (!winner)
			winner = flags[i];
		else if (!pm_text_equal(winner, "cpu"))
			pm_notes_add(job->notes, PM_NOTE_SUMMARY, "--%s overrides --%s", winner,
				     flags[i]);
	}
	return winner;
}

struct pm_error *record_target_read(struct pm_job *job, struct pm_recorder_options *options)
{
	options->skips_descendants = pm_job_has(job, "no-inherit");
	PM_TRY(read_delay(job, options));
	const char *flag = narrowest_target(job);
	if (!flag)
		return NULL;
	options->names_threads = pm_text_equal(flag, "tid");
	if (options->names_threads || pm_text_equal(flag, "pid"))
		return read_ids(job, flag, options);
	if (pm_text_equal(flag, "uid"))
		return read_user(pm_job_text(job, flag, ""), options);
	return read_cpus(job, options);
}

struct pm_error *record_target_read_cgroups(struct pm_job *job, struct pm_event_list *list,
					    struct pm_recorder_options *options)
{
	const char *const *names;
	size_t count;
	PM_TRY(pm_job_list(job, "cgroup", ',', &names, &count));
	if (!count)
		return NULL;
	if (options->pid_count || options->has_user)
		return pm_error_new(PM_EUSAGE,
				    "-G picks from the whole system; leave out -p, -t and -u");
	/* An empty variable in a script must not turn one group into the whole system. */
	if (count == 1 && !*names[0])
		return pm_error_new(PM_EUSAGE, "-G takes the name of a control group");
	if (count > PM_MAX(list->events.count, 1))
		return pm_error_new(PM_EUSAGE, "-G takes one group for each event; repeat the "
					       "event, as in -e cycles,cycles -G one,two");
	options->is_system_wide = true;
	if (!list->events.count)
		options->default_cgroup = names[0];
	for (size_t i = 0; i < list->events.count; i++) {
		const char *name = count == 1 ? names[0] : i < count ? names[i] : "";
		list->events.items[i].cgroup = *name ? name : NULL;
	}
	return NULL;
}
