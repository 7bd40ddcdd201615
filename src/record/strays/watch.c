#include "record/strays/watch.h"

#include "os/clock.h"
#include "os/task.h"
#include "record/events/counters.h"

/* A helper that runs for a moment is not worth the cost that ticks have for all other processes. */
#define NOTABLE_LIFE_NS (50 * PM_NS_PER_MS)
/* So many processes that end within a second are short ones. */
#define MANY_EXITS 8
#define LEAST_UNSEEN_NS (100 * PM_NS_PER_MS)
/* The first finding of a stray may only wake or adopt it. At this one, it gets ticks anew. */
#define LAST_FINDING 3

void pm_stray_watch_close_outside(struct pm_stray_watch *watch)
{
	watch->is_outbox_in_use |= !pm_look_ahead_close(PM_MOVE(watch->outside));
}

struct pm_error *pm_stray_watch_open_outside(struct pm_stray_watch *watch,
					     const struct pm_id_list *threads)
{
	pm_stray_watch_close_outside(watch);
	const char *refusal = watch->outside_options.plan->perf_refusal;
	return refusal ? pm_error_new(PM_EREFUSED, "%s", refusal) :
			 pm_look_ahead_open(&watch->outside_options, threads, &watch->outside);
}

void pm_stray_watch_read_samples(struct pm_stray_watch *watch, struct pm_cursor records)
{
	uint64_t fields = watch->outside_options.plan->first->attr.sample_type;
	struct perf_event_header header;
	for (struct pm_cursor body; pm_next_record(&records, &header, &body);) {
		if (header.type != PERF_RECORD_SAMPLE)
			continue;
		/* Past the id and the address; then past the time and the CPU. */
		pm_cursor_bytes(&body, (fields & PERF_SAMPLE_IDENTIFIER ? 8 : 0) + 8);
		pid_t pid = (pid_t)pm_cursor_u32(&body);
		if (watch->outside && watch->outside_options.works_beside_agents)
			pm_exits_note_sample(&watch->exits, pid);
		pid_t tid = (pid_t)pm_cursor_u32(&body);
		pm_cursor_bytes(&body, 8 + (fields & PERF_SAMPLE_CPU ? 8 : 0));
		pm_census_note_sample(&watch->census, tid, pm_cursor_u64(&body));
	}
}

/** Over all threads that there are now, so that all which they start have ticks too. */
static struct pm_error *reopen_outside(struct pm_stray_watch *watch)
{
	if (watch->outside_failure || watch->outside_options.plan->perf_refusal)
		return NULL;
	PM_SCOPED(pm_id_list) threads = { 0 };
	PM_VECTOR_EACH(tid, &watch->census.threads.ids) {
		if (pm_look_ahead_reaches(*tid))
			PM_TRY(PM_VECTOR_PUSH(&threads.ids, *tid));
	}
	if (!threads.ids.count)
		return NULL;
	watch->outside_options.waits_for_exec = false;
	watch->outside_options.works_beside_agents = watch->agents != NULL;
	watch->outside_failure = pm_stray_watch_open_outside(watch, &threads);
	if (watch->outside)
		pm_look_ahead_enable(watch->outside, true);
	return NULL;
}

/** Ticks that are not filtered may have been inherited by a process with an agent. */
static bool may_wake(const struct pm_stray_watch *watch)
{
	return watch->has_sleeping_agents &&
	       (!watch->outside || watch->outside_options.works_beside_agents);
}

/** A fork keeps its parent's agent awake, but a new program starts with one that sleeps. */
static struct pm_error *wake_agents(struct pm_stray_watch *watch)
{
	PM_SCOPED(pm_id_list) asleep = { 0 };
	PM_VECTOR_EACH(pid, &watch->census.newcomers.ids) {
		if (!pm_task_stat_of(*pid, 0).has_not_execed)
			PM_TRY(PM_VECTOR_PUSH(&asleep.ids, *pid));
	}
	PM_VECTOR_EACH(stray, &watch->census.strays) {
		bool is_listed =
			asleep.ids.count && asleep.ids.items[asleep.ids.count - 1] == stray->pid;
		if (stray->findings == 1 && !is_listed &&
		    !pm_agents_serve(watch->agents, stray->pid))
			PM_TRY(PM_VECTOR_PUSH(&asleep.ids, stray->pid));
	}
	return asleep.ids.count ? pm_agents_wake(watch->agents, &asleep) : NULL;
}

static bool is_just_woken(const struct pm_stray_watch *watch, const struct pm_stray *stray)
{
	return watch->has_sleeping_agents && stray->findings == 1 &&
	       pm_agents_serve(watch->agents, stray->pid);
}

static struct pm_error *serve_strays(struct pm_stray_watch *watch, bool must_reopen)
{
	bool lacks_outside = watch->agents && !watch->outside_options.works_beside_agents;
	must_reopen |= lacks_outside && watch->exits.agentless_ns >= NOTABLE_LIFE_NS;
	PM_VECTOR_EACH(stray, &watch->census.strays) {
		pm_exits_pass_over(&watch->exits, stray->pid);
		/* The kernel takes a thread's events away when it gains privileges. */
		must_reopen |= !is_just_woken(watch, stray) &&
			       (lacks_outside || stray->findings == LAST_FINDING);
	}
	if (must_reopen)
		PM_TRY(reopen_outside(watch));
	PM_VECTOR_EACH(stray, &watch->census.strays) {
		if (watch->outside && watch->agents && !is_just_woken(watch, stray)) {
			PM_TRY(pm_agents_drop_thread(watch->agents, stray->tid));
			PM_TRY(pm_look_ahead_adopt(watch->outside, stray->tid));
		}
	}
	return NULL;
}

/** Whether look-ahead is open, and must be told of them. */
static bool notice_short_processes(struct pm_stray_watch *watch)
{
	uint64_t now_ns = pm_clock_ns(CLOCK_MONOTONIC);
	bool are_new =
		watch->exits.count >= MANY_EXITS && !watch->outside_options.expects_short_processes;
	watch->outside_options.expects_short_processes |= are_new;
	if (now_ns - watch->exits_since_ns > PM_NS_PER_SECOND) {
		watch->exits_since_ns = now_ns;
		watch->exits.count = 0;
	}
	return are_new && watch->outside;
}

struct pm_error *pm_stray_watch_follow(struct pm_stray_watch *watch,
				       const struct pm_buffer *records, bool is_enabled)
{
	const struct pm_plan *plan = watch->outside_options.plan;
	if (!watch->census.processes.ids.count)
		return NULL;
	if (!plan->perf_refusal)
		PM_TRY(pm_exits_read(&watch->exits, &plan->first->attr, records));
	watch->has_paused |= !is_enabled;
	if (!is_enabled || !pm_census_is_due(&watch->census))
		return NULL;
	PM_TRY(pm_census_count(&watch->census, !watch->has_paused));
	watch->has_paused = false;
	if (may_wake(watch))
		PM_TRY(wake_agents(watch));
	return serve_strays(watch, notice_short_processes(watch));
}

static const char *remedy(const struct pm_stray_watch *watch)
{
	if (watch->outside_options.plan->perf_refusal)
		return "allow perf events (`perfmill doctor` shows how)";
	return watch->outside_failure ? pm_error_message(watch->outside_failure) :
					"try --no-agent, as root for one that gains privileges";
}

/** Of the time in threads that came and went between two counts. */
static size_t report_short_ones(struct pm_stray_watch *watch, const char *served,
				const char *missing, struct pm_notes *notes)
{
	const struct pm_census *census = &watch->census;
	uint64_t unseen_ns = census->user_ns - PM_MIN(census->user_ns, census->seen_ns);
	bool is_much = unseen_ns > PM_MAX(LEAST_UNSEEN_NS, census->user_ns / 10);
	bool are_missing =
		is_much && census->unseen_sampled_ns < unseen_ns / (watch->outside ? 10 : 2);
	pm_exits_list(&watch->exits.sampled, PM_NOTE_SUMMARY, served, notes);
	if (pm_exits_list(&watch->exits.unsampled, are_missing ? PM_NOTE_WARNING : PM_NOTE_DETAIL,
			  missing, notes))
		return are_missing;
	/* The verdict on bursts says so itself, but knows only of a command's children. */
	bool has_verdict = watch->outside_options.plan->looks_ahead && !watch->has_sleeping_agents;
	if (!is_much || census->unseen_sampled_ns >= unseen_ns / 10 || has_verdict)
		return 0;
	pm_notes_item(notes, PM_NOTE_WARNING, missing, "short ones with %.0f%% of the user time%s",
		      100 * (double)unseen_ns / (double)census->user_ns,
		      watch->has_sleeping_agents ? " (ended before their agents were woken)" : "");
	return 1;
}

struct pm_error *pm_stray_watch_report(struct pm_stray_watch *watch, bool is_enabled,
				       struct pm_notes *notes)
{
	static const char served[] = "programs without an agent were sampled from outside, which "
				     "costs more and misses their first moments";
	if (watch->outside)
		pm_look_ahead_settle(watch->outside);
	if (!watch->agents || !watch->census.processes.ids.count)
		return NULL;
	PM_TRY(pm_exits_read(&watch->exits, &watch->outside_options.plan->first->attr,
			     &(struct pm_buffer){ 0 }));
	PM_TRY(pm_census_count(&watch->census, is_enabled && !watch->has_paused));
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_buffer_printf(&text, "programs without an agent are missing; %s", remedy(watch));
	const char *missing = pm_buffer_string(&text);
	size_t count = report_short_ones(watch, served, missing, notes);
	count += pm_census_report(&watch->census, watch->outside ? served : NULL, missing, notes);
	pm_outbox_gap(watch->outside_options.outbox, PM_GAP_NO_AGENT, count);
	return pm_buffer_check(&text);
}

void pm_stray_watch_fini(struct pm_stray_watch *watch)
{
	pm_stray_watch_close_outside(watch);
	pm_error_free(watch->outside_failure);
	pm_census_fini(&watch->census);
	pm_exits_fini(&watch->exits);
}
