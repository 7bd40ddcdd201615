#include "pipeline/count_branches.h"

#include "base/parallel.h"
#include "perfdata/traced.h"
#include "pipeline/traced_counts.h"
#include "pipeline/worker.h"

/* The bits of attr.branch_sample_type that choose calls, returns or one kind of jump. */
#define SOME_BRANCHES (1U << 4 | 1U << 5 | 1U << 6 | 1U << 10 | 1U << 12 | 1U << 13)

struct worker {
	struct pm_branch_counting *counting;
	PM_VECTOR(struct pm_branch_counter *) counters; /* by event */
	struct pm_branch_tally *traced;
};

bool pm_branches_are_filtered(const struct pm_event *event)
{
	uint64_t type = event->attr.branch_sample_type;
	return (type & PM_BRANCH_CALL_STACK) || (!(type & PM_BRANCH_ANY) && (type & SOME_BRANCHES));
}

void pm_branch_counting_fini(struct pm_branch_counting *counting)
{
	PM_VECTOR_EACH(tally, &counting->tallies)
		pm_branch_tally_free(*tally);
	PM_VECTOR_FINI(&counting->tallies);
}

static struct pm_error *start(void *context, const struct pm_recording *recording)
{
	struct pm_branch_counting *counting = context;
	pm_branch_counting_fini(counting);
	counting->jobs = recording->jobs;
	counting->traced_event = NULL;
	PM_VECTOR_EACH(event, &recording->header->events) {
		if ((*event)->traced == PM_TRACED_COUNTS)
			counting->traced_event = *event;
	}
	counting->origin = pm_branch_origin_of(recording->header);
	counting->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	return NULL;
}

static struct pm_error *state_init(void *context, void *state)
{
	struct worker *worker = state;
	worker->counting = context;
	return NULL;
}

static void state_fini(void *state)
{
	struct worker *worker = state;
	PM_VECTOR_EACH(counter, &worker->counters)
		pm_branch_counter_free(*counter);
	PM_VECTOR_FINI(&worker->counters);
	pm_branch_tally_free(worker->traced);
}

static struct pm_error *add_counter(struct worker *worker, size_t event)
{
	struct pm_branch_counting *counting = worker->counting;
	if (event >= worker->counters.count)
		PM_TRY(PM_VECTOR_RESIZE(&worker->counters, event + 1));
	if (event >= counting->tallies.count)
		PM_TRY(PM_VECTOR_RESIZE(&counting->tallies, event + 1));
	if (!counting->tallies.items[event])
		PM_TRY(pm_branch_tally_new(&counting->tallies.items[event]));
	return pm_branch_counter_new(counting->tallies.items[event], counting->repeat_stride,
				     &worker->counters.items[event]);
}

/** The other samples of a trace are for other consumers. */
static struct pm_error *count_traced(struct worker *worker, const struct pm_item *item)
{
	if (item->event != worker->counting->traced_event)
		return NULL;
	if (!worker->traced)
		PM_TRY(pm_branch_tally_new(&worker->traced));
	return pm_traced_counts_add(worker->traced, item->view, item->sample);
}

static struct pm_error *count_sample(void *state, const struct pm_item *item)
{
	struct worker *worker = state;
	if (PM_UNLIKELY(item->event->traced && worker->counting->traced_event))
		return count_traced(worker, item);
	enum pm_branch_origin origin = worker->counting->origin;
	bool has_stack = pm_event_samples(item->event, PM_SAMPLE_BRANCH_STACK);
	if (worker->counting->skips_plain_recordings && !has_stack)
		return NULL;
	size_t event = item->event->index;
	if (PM_UNLIKELY(event >= worker->counters.count || !worker->counters.items[event]))
		PM_TRY(PM_LOCKED(&worker->counting->lock, add_counter(worker, event)));
	struct pm_branch_counter *counter = worker->counters.items[event];
	if (origin != PM_BRANCHES_FROM_HARDWARE && has_stack)
		pm_branch_counter_expect_bursts(
			counter, pm_burst_weight(origin, item->event, item->sample->period));
	return pm_branch_counter_add(counter, item->view, item->sample,
				     !pm_branches_are_filtered(item->event));
}

bool pm_item_burst_fact(const struct pm_item *item, struct pm_burst_fact *out)
{
	if (!pm_record_burst_fact(item->record, out))
		return false;
	const struct pm_work *work = item->worker->work;
	const struct pm_filter *filter = &work->options->filter;
	const struct pm_view *view = item->view;
	return pm_filter_takes_event(filter, work->recording->header, item->record->event) &&
	       pm_filter_takes_time(filter, item->record->time_ns) &&
	       (view->pid < 0 || pm_filter_takes_thread(filter, view->pid, view->tid, view->comm));
}

static struct pm_error *add_fact(struct worker *worker, const struct pm_item *item,
				 struct pm_burst_fact fact)
{
	size_t event = item->record->event->index;
	if (event >= worker->counters.count || !worker->counters.items[event])
		PM_TRY(add_counter(worker, event));
	return pm_branch_tally_add_fact(worker->counting->tallies.items[event], item->view, fact);
}

static struct pm_error *count_record(void *state, const struct pm_item *item)
{
	struct worker *worker = state;
	struct pm_burst_fact fact;
	if (!pm_item_burst_fact(item, &fact))
		return NULL;
	return PM_LOCKED(&worker->counting->lock, add_fact(worker, item, fact));
}

static struct pm_error *state_merge(void *context PM_UNUSED, void *state)
{
	struct worker *worker = state;
	PM_VECTOR_EACH(counter, &worker->counters) {
		if (*counter)
			PM_TRY(pm_branch_counter_flush(*counter, worker->counting->jobs));
	}
	if (!worker->traced)
		return NULL;
	size_t event = worker->counting->traced_event->index;
	PM_TRY(add_counter(worker, event));
	return pm_traced_counts_merge(worker->counting->tallies.items[event], worker->traced);
}

static uint64_t stack_count(const struct pm_branch_tally *tally)
{
	return tally->samples - tally->counts.plain_samples;
}

/** A tracepoint says nothing of where a program spends its time, however often it fires. */
static int compare_use(const struct pm_branch_tally *a, const struct pm_event *a_event,
		       const struct pm_branch_tally *b, const struct pm_event *b_event)
{
	int order = PM_COMPARE(stack_count(a), stack_count(b));
	if (!order)
		order = (b_event->attr.type == PM_EVENT_TRACEPOINT) -
			(a_event->attr.type == PM_EVENT_TRACEPOINT);
	return order ? order : PM_COMPARE(a->samples, b->samples);
}

static struct pm_error *add_run(const struct pm_branch_counting *counting,
				const struct pm_recording *recording)
{
	struct pm_branch_tally *const *tallies = counting->tallies.items;
	struct pm_event *const *events = recording->header->events.items;
	size_t count = counting->tallies.count;
	size_t best = count;
	size_t traced = counting->traced_event ? counting->traced_event->index : count;
	if (traced < count && tallies[traced])
		PM_TRY(pm_traced_counts_infer_ranges(tallies[traced], recording->binaries));
	for (size_t i = 0; i < count; i++) {
		if (tallies[i] && (best == count || compare_use(tallies[i], events[i],
								tallies[best], events[best]) > 0))
			best = i;
	}
	if (best == count || (counting->skips_plain_recordings && !stack_count(tallies[best])))
		return NULL;
	if (counting->origin == PM_BRANCHES_FROM_OLD_LOOK_AHEAD)
		PM_TRY(pm_branch_tally_add_fact(
			tallies[best], NULL,
			(struct pm_burst_fact){ PM_FACT_OLD_BURSTS, 0,
						stack_count(tallies[best]) }));
	if (pm_branches_are_filtered(events[best]))
		pm_notes_add(recording->notes, PM_NOTE_WARNING,
			     "the branch stacks hold only some kinds of branch, so they are not "
			     "used; record with -b or -j any,u");
	PM_TRY(pm_branch_profile_set_event(counting->profile, events[best]->name,
					   stack_count(tallies[best]) != 0));
	for (size_t i = 0; i < count; i++) {
		if (tallies[i] && pm_events_are_alike(events[i]->name, events[best]->name))
			PM_TRY(pm_branch_tally_finish(tallies[i], recording->binaries,
						      counting->pins_modules, recording->notes,
						      counting->weight ? *counting->weight : 1,
						      counting->profile));
		else if (tallies[i])
			pm_notes_item(recording->notes, PM_NOTE_WARNING,
				      "unlike events are not added up (--event chooses); left out",
				      "%s", events[i]->name);
	}
	return NULL;
}

static struct pm_error *finish(void *context, const struct pm_recording *recording)
{
	struct pm_error *error = add_run(context, recording);
	pm_branch_counting_fini(context);
	return error;
}

struct pm_consumer pm_count_branches(struct pm_branch_counting *counting)
{
	return (struct pm_consumer){
		.context = counting,
		.start = start,
		.ignores_stacks = true,
		.trace_uses = PM_TRACE_FOR_COUNTS,
		.state_size = sizeof(struct worker),
		.state_init = state_init,
		.sample = count_sample,
		.record = count_record,
		.state_merge = state_merge,
		.state_fini = state_fini,
		.finish = finish,
	};
}
