#include "pipeline/waits.h"

#include "pipeline/life.h"

/* Smaller shares of the time without a stack or a trace are reported only by -v. */
#define NOTABLE_PERCENT 5

struct pm_waits {
	struct pm_lives lives;
	struct pm_machines *machines;
	const struct pm_header *header;
	struct pm_notes *notes;
	struct pm_map threads; /* to struct pm_life, or to NULL once the thread has exited */
	uint64_t first_ns;
	uint64_t last_ns;
	uint64_t resumed_ns; /* when `record --wall` began to trace threads that were there already
			      */
	bool is_paused;
	bool is_cpu_wide;
};

static bool is_named(const struct pm_filter *filter, const struct pm_header *header)
{
	PM_VECTOR_EACH(event, &header->events) {
		if (pm_event_name_is_of_waits((*event)->name))
			return false;
	}
	PM_VECTOR_EACH(word, &filter->events) {
		if (pm_event_name_is_of_waits(*word))
			return true;
	}
	return false;
}

struct pm_error *pm_waits_open(const struct pm_wait_outlet *outlet,
			       const struct pm_consumer *consumers, size_t consumer_count,
			       struct pm_waits **out)
{
	const struct pm_pipeline_options *options = outlet->options;
	const struct pm_header *header = outlet->header;
	const struct pm_wait_sources sources = pm_wait_sources_of(header);
	bool takes_unnamed = false;
	bool takes_named = false;
	for (size_t i = 0; i < consumer_count; i++) {
		takes_unnamed |= consumers[i].takes_waits && !options->filter.events.count;
		takes_named |= consumers[i].takes_waits || consumers[i].takes_named_waits;
	}
	bool is_asked = takes_named && is_named(&options->filter, header);
	if (is_asked && !sources.timing)
		return pm_error_new(PM_EEMPTY,
				    "the recording does not say when its threads waited; record "
				    "with `perfmill record --wall`, or give perf --switch-events");
	bool is_offered = takes_unnamed && sources.timing;
	if (!is_asked && !(is_offered && (sources.is_for_wall_time || options->adds_all_waits))) {
		if (is_offered && sources.stacks && sources.timing != PM_TIMING_PERIODS)
			pm_notes_add(options->notes, PM_NOTE_SUMMARY,
				     "%s counts switches, not time; for the time that threads "
				     "waited, give --event off-cpu or --event wall",
				     sources.stacks->name);
		return NULL;
	}
	struct pm_waits *waits = *out = malloc(sizeof(*waits));
	PM_TRY_ALLOC(waits);
	*waits = (struct pm_waits){ .lives.sources = sources,
				    .machines = outlet->machines,
				    .header = header,
				    .notes = options->notes };
	/* Nobody has asked for these, so their flaws are no cause for a warning. */
	if (!is_asked && !sources.is_for_wall_time)
		waits->notes = NULL;
	return pm_wait_samples_init(&waits->lives.samples, outlet);
}

const struct pm_event *pm_waits_leading_event(const struct pm_waits *waits)
{
	return waits->lives.sources.is_for_wall_time ? waits->lives.samples.wall : NULL;
}

static void free_life(struct pm_waits *waits, struct pm_map_entry *entry)
{
	struct pm_life *life = PM_MOVE(entry->pointer);
	if (life)
		pm_wait_stacks_clear(&waits->lives.samples.kept, &life->stacks);
	free(life);
}

static void forget_threads(struct pm_waits *waits)
{
	PM_MAP_EACH(entry, &waits->threads)
		free_life(waits, entry);
	pm_map_fini(&waits->threads);
}

void pm_waits_close(struct pm_waits *waits)
{
	if (!waits)
		return;
	forget_threads(waits);
	pm_losses_fini(&waits->lives.losses);
	pm_wait_samples_fini(&waits->lives.samples);
	free(waits);
}

bool pm_waits_hide_event(const struct pm_waits *waits, const struct pm_event *event)
{
	return waits->lives.sources.is_for_wall_time && event == waits->lives.sources.stacks;
}

/** Replaces whatever is known under @tid. */
static struct pm_error *start_life(struct pm_waits *waits, int32_t pid, int32_t tid,
				   uint64_t now_ns, struct pm_life **out)
{
	struct pm_map_entry *entry = pm_map_entry(&waits->threads, (uint32_t)tid);
	PM_TRY_ALLOC(entry);
	free_life(waits, entry);
	PM_TRY_ALLOC(*out = entry->pointer = malloc(sizeof(**out)));
	**out = (struct pm_life){ .pid = pid, .tid = tid, .cpu = -1, .since_ns = now_ns };
	return NULL;
}

/** Of a thread that shows itself at @now_ns, without a FORK. That may have been lost, though. */
static uint64_t traced_since_ns(const struct pm_waits *waits, uint64_t now_ns)
{
	struct pm_loss loss;
	bool was_there = waits->resumed_ns &&
			 !pm_losses_since(&waits->lives.losses, waits->resumed_ns, &loss);
	return was_there ? waits->resumed_ns : now_ns;
}

/** *@out is NULL for the idle task, and for a thread that has exited but is not yet gone. */
static struct pm_error *find_life(struct pm_waits *waits, const struct pm_record_id *who,
				  struct pm_life **out)
{
	const struct pm_map_entry *entry = pm_map_find(&waits->threads, (uint32_t)who->tid);
	*out = entry ? entry->pointer : NULL;
	if (!entry && who->tid > 0)
		PM_TRY(start_life(waits, who->pid, who->tid, traced_since_ns(waits, who->time_ns),
				  out));
	if (!*out)
		return NULL;
	(*out)->cpu = who->cpu;
	if ((*out)->is_older)
		(*out)->since_ns = waits->first_ns;
	return NULL;
}

static struct pm_error *end_life(struct pm_waits *waits, int32_t tid, uint64_t now_ns, bool goes_on)
{
	struct pm_map_entry *entry = pm_map_find(&waits->threads, (uint32_t)tid);
	struct pm_life *life = entry ? entry->pointer : NULL;
	if (!life)
		return NULL;
	if (life->is_older)
		life->since_ns = waits->first_ns;
	PM_TRY(pm_life_end(&waits->lives, life, now_ns, goes_on));
	free_life(waits, entry);
	return NULL;
}

/** perf describes the threads that it found, some of which it may not have opened events on. */
static void mark_traced_threads(struct pm_waits *waits)
{
	bool names_threads = false;
	PM_MAP_EACH(entry, &waits->header->ids) {
		const struct pm_id_entry *id = entry->pointer;
		struct pm_life *life = pm_map_pointer(&waits->threads, (uint32_t)id->tid);
		names_threads |= id->tid > 0;
		if (life && life->is_older)
			life->is_traced = true;
	}
	if (names_threads && !waits->is_cpu_wide)
		return;
	PM_MAP_EACH(entry, &waits->threads) {
		struct pm_life *life = entry->pointer;
		if (life && life->is_older)
			life->is_traced = true;
	}
}

static int compare_ids(const void *a, const void *b)
{
	return PM_COMPARE(*(const int32_t *)a, *(const int32_t *)b);
}

/** Those of process @pid, or with -1 all. */
static struct pm_error *end_lives(struct pm_waits *waits, int32_t pid, uint64_t now_ns)
{
	PM_AUTO_FREE PM_VECTOR(int32_t) tids = { 0 };
	PM_MAP_EACH(entry, &waits->threads) {
		const struct pm_life *life = entry->pointer;
		if (life && (pid == -1 || life->pid == pid))
			PM_TRY(PM_VECTOR_PUSH(&tids, life->tid));
	}
	PM_VECTOR_SORT(&tids, compare_ids);
	PM_VECTOR_EACH(tid, &tids)
		PM_TRY(end_life(waits, *tid, now_ns, true));
	return NULL;
}

static struct pm_error *add_older_thread(struct pm_waits *waits, int32_t pid, int32_t tid)
{
	if (waits->lives.sources.is_for_wall_time || tid <= 0 ||
	    pm_map_find(&waits->threads, (uint32_t)tid))
		return NULL;
	struct pm_life *life;
	PM_TRY(start_life(waits, pid, tid, 0, &life));
	life->is_older = true;
	return NULL;
}

/** A new thread waits for its first turn on a CPU. */
static struct pm_error *add_task(struct pm_waits *waits, const struct pm_record *record)
{
	struct pm_task_record task;
	if (!pm_record_task(record, &task) || task.tid <= 0)
		return NULL;
	if (record->type == PM_RECORD_EXIT)
		return end_life(waits, task.tid, PM_MAX(record->time_ns, waits->first_ns), false);
	if (!record->time_ns)
		return add_older_thread(waits, task.pid, task.tid);
	struct pm_life *life;
	PM_TRY(end_life(waits, task.tid, record->time_ns, true));
	PM_TRY(start_life(waits, task.pid, task.tid, record->time_ns, &life));
	life->activity = PM_PREEMPTED;
	return NULL;
}

static struct pm_error *add_comm(struct pm_waits *waits, const struct pm_record *record)
{
	struct pm_comm_record comm;
	if (!pm_record_comm(record, &comm) || comm.tid <= 0)
		return NULL;
	const struct pm_map_entry *entry = pm_map_find(&waits->threads, (uint32_t)comm.tid);
	struct pm_life *life = entry ? entry->pointer : NULL;
	if (!(record->misc & PM_MISC_COMM_EXEC) || !record->time_ns)
		return waits->first_ns ? NULL : add_older_thread(waits, comm.pid, comm.tid);
	if (life && !life->is_older) {
		pm_wait_stacks_clear(&waits->lives.samples.kept, &life->stacks);
		return NULL;
	}
	/* If another thread than the main one execs, it takes over that one's id. */
	if (entry && !life)
		PM_TRY(end_lives(waits, comm.pid, record->time_ns));
	PM_TRY(start_life(waits, comm.pid, comm.tid, record->time_ns, &life));
	life->activity = PM_RUNNING;
	return NULL;
}

static struct pm_error *add_switch(struct pm_waits *waits, const struct pm_record *record,
				   const struct pm_record_id *who)
{
	struct pm_life *life;
	waits->is_cpu_wide |= record->type == PM_RECORD_SWITCH_CPU_WIDE;
	PM_TRY(find_life(waits, who, &life));
	if (!life)
		return NULL;
	if (!(record->misc & PM_MISC_SWITCH_OUT))
		return pm_life_switch_in(&waits->lives, life, who->time_ns);
	bool is_preempted = record->misc & PM_MISC_SWITCH_PREEMPTED;
	return pm_life_switch_out(&waits->lives, life, is_preempted ? PM_PREEMPTED : PM_BLOCKED,
				  who->time_ns);
}

/** Without switch records, the tracepoint's sample is the switch. @life may be NULL. */
static struct pm_error *switch_by_tracepoint(struct pm_waits *waits, const struct pm_record *record,
					     struct pm_life *life)
{
	struct pm_sched_switch change = { 0 };
	if (!pm_sched_switch_decode(record, &change))
		change = (struct pm_sched_switch){ 0 };
	if (life)
		PM_TRY(pm_life_switch_out(&waits->lives, life,
					  change.is_preemption ? PM_PREEMPTED : PM_BLOCKED,
					  record->time_ns));
	struct pm_life *next = pm_map_pointer(&waits->threads, (uint32_t)change.next_tid);
	if (!next || waits->lives.sources.timing != PM_TIMING_NEXT_THREAD)
		return NULL;
	waits->is_cpu_wide = true;
	if (next->is_older)
		next->since_ns = waits->first_ns;
	return pm_life_switch_in(&waits->lives, next, record->time_ns);
}

static struct pm_error *add_sample(struct pm_waits *waits, const struct pm_record *record,
				   const struct pm_record_id *who)
{
	const struct pm_wait_sources *sources = &waits->lives.sources;
	bool is_stack = record->event == sources->stacks;
	if (!is_stack && !pm_wait_sources_is_cpu(sources, record->event))
		return NULL;
	struct pm_life *life;
	struct pm_view *view;
	PM_TRY(find_life(waits, who, &life));
	if (life) {
		PM_TRY(pm_machines_view(waits->machines, record, &view));
		PM_TRY(pm_life_sample(&waits->lives, life, record, view));
	}
	return is_stack && sources->timing != PM_TIMING_SWITCHES ?
		       switch_by_tracepoint(waits, record, life) :
		       NULL;
}

/** Where each sample says how long it stands for, there is no life to follow. */
static struct pm_error *add_measured_sample(struct pm_waits *waits, const struct pm_record *record)
{
	const struct pm_wait_sources *sources = &waits->lives.sources;
	struct pm_wait_samples *samples = &waits->lives.samples;
	bool is_wait = record->event == sources->stacks;
	struct pm_sample sample;
	if (!(is_wait || pm_wait_sources_is_cpu(sources, record->event)) ||
	    !pm_sample_decode(record, &sample) || !sample.who.tid)
		return NULL;
	const struct pm_stretch stretch = {
		.activity = is_wait ? PM_BLOCKED : PM_RUNNING,
		.length_ns = pm_event_counts_time(record->event) ?
				     sample.period :
				     pm_wait_sources_interval_ns(sources),
		.end_ns = record->time_ns,
	};
	struct pm_view *view;
	struct pm_kept_sample kept = { 0 };
	PM_TRY(pm_machines_view(waits->machines, record, &view));
	PM_TRY(pm_kept_sample_set(&samples->kept, &kept, record, view));
	struct pm_error *error = pm_wait_samples_pass(samples, stretch, &kept);
	pm_kept_sample_clear(&samples->kept, &kept);
	return error;
}

static struct pm_error *pause_or_resume(struct pm_waits *waits, const struct pm_record *record)
{
	waits->is_paused = record->misc & PM_MISC_SWITCH_OUT;
	if (!waits->is_paused) {
		waits->resumed_ns = record->time_ns;
		return NULL;
	}
	PM_TRY(end_lives(waits, -1, record->time_ns));
	forget_threads(waits);
	return NULL;
}

static void see_time(struct pm_waits *waits, const struct pm_record *record)
{
	bool shows_tracing = record->type == PM_RECORD_SAMPLE || record->type == PM_RECORD_SWITCH ||
			     record->type == PM_RECORD_SWITCH_CPU_WIDE;
	if (!waits->first_ns && shows_tracing)
		waits->first_ns = record->time_ns;
	waits->last_ns = PM_MAX(waits->last_ns, record->time_ns);
}

struct pm_error *pm_waits_add(struct pm_waits *waits, const struct pm_record *record)
{
	const struct pm_wait_sources *sources = &waits->lives.sources;
	bool is_sample = record->type == PM_RECORD_SAMPLE;
	if (!record->event || record->time_ns >= PM_FIRST_FAKE_TIME_NS ||
	    sources->timing == PM_TIMING_PERIODS)
		return is_sample && sources->timing == PM_TIMING_PERIODS ?
			       add_measured_sample(waits, record) :
			       NULL;
	const struct pm_record_id who = pm_record_id(record);
	const struct pm_id_entry *id = pm_header_id(waits->header, who.id);
	if (id && id->machine_pid)
		return NULL; /* a guest's threads are not the host's */
	int32_t cpu = who.cpu < 0 && id ? id->cpu : who.cpu;
	see_time(waits, record);
	if (record->type == PM_RECORD_LOST)
		return pm_losses_add(&waits->lives.losses, record->time_ns ? cpu : -1,
				     waits->last_ns);
	if (record->type == PM_RECORD_SWITCH && !who.tid && sources->is_for_wall_time)
		return pause_or_resume(waits, record);
	bool is_from_proc = is_sample && (record->misc & PM_MISC_SWITCH_OUT);
	if (record->time_ns && !is_from_proc)
		PM_TRY(pm_losses_see_record(&waits->lives.losses, cpu, record->time_ns));
	if (waits->is_paused)
		return NULL;
	switch (record->type) {
	case PM_RECORD_SAMPLE:
		return record->time_ns ? add_sample(waits, record, &who) : NULL;
	case PM_RECORD_SWITCH:
	case PM_RECORD_SWITCH_CPU_WIDE:
		return record->time_ns ? add_switch(waits, record, &who) : NULL;
	case PM_RECORD_FORK:
	case PM_RECORD_EXIT:
		return add_task(waits, record);
	case PM_RECORD_COMM:
		return add_comm(waits, record);
	default:
		return NULL;
	}
}

static void note_share(struct pm_notes *notes, enum pm_note_level level, uint64_t part_ns,
		       uint64_t whole_ns, const char *what, const char *advice)
{
	double percent = 100.0 * (double)part_ns / (double)PM_MAX(whole_ns, 1);
	if (part_ns)
		pm_notes_add(notes, percent < NOTABLE_PERCENT ? PM_NOTE_DETAIL : level,
			     "%.1f%% of the %s; %s", percent, what, advice);
}

static const char *explain_missing_stacks(const struct pm_wait_sources *sources)
{
	if (!sources->is_for_wall_time)
		return "`perfmill record --wall` records the stacks";
	if (pm_attr_has(&sources->stacks->attr, PM_ATTR_EXCLUDE_KERNEL))
		return "for the stacks of all waits, record the kernel too, which takes "
		       "CAP_PERFMON "
		       "or kernel.perf_event_paranoid=1";
	return "those waits began before the recording, or were not sampled";
}

static bool is_wall_named(const struct pm_waits *waits)
{
	const struct pm_filter *filter = &waits->lives.samples.outlet.options->filter;
	return filter->events.count && pm_filter_takes_event_name(filter, PM_WALL_EVENT);
}

static void report(const struct pm_waits *waits)
{
	const struct pm_wait_sources *sources = &waits->lives.sources;
	const struct pm_wait_samples *samples = &waits->lives.samples;
	const uint64_t *ns = samples->total_ns;
	note_share(waits->notes, PM_NOTE_WARNING, samples->blocked_without_stack_ns, ns[PM_BLOCKED],
		   "blocked time has no stack, and is shown as [blocked] alone",
		   explain_missing_stacks(sources));
	note_share(waits->notes, PM_NOTE_SUMMARY, waits->lives.borrowing_ns, ns[PM_BLOCKED],
		   "blocked time has the stack of a similar wait, as stacks were sampled",
		   "each thread's total is exact");
	note_share(waits->notes, PM_NOTE_WARNING, ns[PM_UNTRACED],
		   ns[PM_RUNNING] + ns[PM_BLOCKED] + ns[PM_PREEMPTED] + ns[PM_UNTRACED],
		   "wall time is [untraced] and in no wait, as records are missing",
		   "record with a larger buffer (-m)");
	pm_notes_count(waits->notes, PM_NOTE_WARNING, samples->kept.refused,
		       "dropped {count} stack{s}, as too many threads waited at once");
	if (sources->timing == PM_TIMING_PERIODS && !ns[PM_RUNNING])
		pm_notes_add(waits->notes, is_wall_named(waits) ? PM_NOTE_WARNING : PM_NOTE_DETAIL,
			     "wall lacks the time on the CPU; record cpu-clock too");
	const struct pm_event *first = waits->header->events.items[0];
	if (waits->is_cpu_wide && first->id_count && first->id_count < waits->header->cpus_online &&
	    first->attr.type != PM_EVENT_HARDWARE)
		pm_notes_add(waits->notes, PM_NOTE_WARNING,
			     "only some CPUs were recorded, so time on the others looks like "
			     "waiting; record with -a, not -C");
}

struct pm_error *pm_waits_finish(struct pm_waits *waits)
{
	if (waits->first_ns)
		mark_traced_threads(waits);
	PM_TRY(end_lives(waits, -1, waits->last_ns));
	report(waits);
	return NULL;
}
