#include "pipeline/sample_times.h"

#include "base/text.h"
#include "inspect/tracepoints/tracepoints.h"
#include "pipeline/marker_fields.h"

struct pm_gathered {
	struct pm_timed entry;
	const struct pm_view *view; /* NULL for a fork or an exit, which `record` then is */
	union {
		const struct pm_record *record;
		size_t detail_size; /* of a marker, whose `detail` is its place in `details` */
	};
};

static bool has_time(const struct pm_record *record)
{
	return record->time_ns && record->time_ns < PM_FIRST_FAKE_TIME_NS;
}

/** Processor counters stand still while a thread does not run, so their rate measures its time. */
static uint64_t cpu_time_ns(const struct pm_item *item)
{
	const struct pm_attr *attr = &item->event->attr;
	if (!item->view->tid) /* the idle task */
		return 0;
	if (attr->type == PM_EVENT_SOFTWARE)
		return attr->config <= PM_SOFTWARE_TASK_CLOCK ? item->sample->period : 0;
	if (attr->type == PM_EVENT_TRACEPOINT || attr->type == PM_EVENT_BREAKPOINT)
		return 0;
	const struct pm_attr *leader = &item->record->event->attr;
	return pm_attr_has(leader, PM_ATTR_FREQ) && leader->sample_period ?
		       PM_NS_PER_SECOND / leader->sample_period :
		       0;
}

static struct pm_error *add_marker(struct pm_sample_times *times, const struct pm_item *item,
				   uint32_t stack)
{
	if (!times->tracepoints)
		PM_TRY(pm_tracepoints_new(times->header, NULL, NULL, &times->tracepoints));
	const struct pm_trace_fields *fields;
	PM_TRY(pm_tracepoints_fields(times->tracepoints, item->event, &fields));
	size_t start = times->details.size;
	pm_marker_put_detail(item->event->name, fields, item->sample->raw, &times->details);
	PM_TRY(pm_buffer_check(&times->details));
	const struct pm_gathered marker = {
		.entry = { .time_ns = item->record->time_ns,
			   .detail = start,
			   .stack = stack,
			   .kind = PM_TIMED_MARKER },
		.view = item->view,
		.detail_size = times->details.size - start,
	};
	return PM_VECTOR_PUSH(&times->gathered, marker);
}

struct pm_error *pm_sample_times_add(struct pm_sample_times *times, const struct pm_item *item,
				     const struct pm_stack_buffer *stacks)
{
	if (!has_time(item->record))
		return NULL;
	struct pm_gathered sample = {
		.entry = { .time_ns = item->record->time_ns,
			   .duration_ns = cpu_time_ns(item),
			   .period = item->sample->period,
			   .stack = pm_stack_buffer_last(stacks),
			   .kind = PM_TIMED_SAMPLE },
		.view = item->view,
	};
	if (item->activity > PM_RUNNING) {
		sample.entry.time_ns = pm_item_start_ns(item);
		sample.entry.duration_ns = item->record->time_ns - sample.entry.time_ns;
		sample.entry.kind = item->activity == PM_BLOCKED   ? PM_TIMED_BLOCKED :
				    item->activity == PM_PREEMPTED ? PM_TIMED_PREEMPTED :
								     PM_TIMED_UNTRACED;
	}
	PM_TRY(PM_VECTOR_PUSH(&times->gathered, sample));
	if (times->timeline->wants_markers && item->event->attr.type == PM_EVENT_TRACEPOINT)
		return add_marker(times, item, sample.entry.stack);
	return NULL;
}

struct pm_error *pm_sample_times_add_record(struct pm_sample_times *times,
					    const struct pm_item *item)
{
	const struct pm_record *record = item->record;
	if ((record->type != PM_RECORD_FORK && record->type != PM_RECORD_EXIT) || !has_time(record))
		return NULL;
	return PM_VECTOR_PUSH(&times->gathered, (struct pm_gathered){ .record = record });
}

void pm_sample_times_take_ids(struct pm_sample_times *times, const struct pm_stack_buffer *stacks)
{
	for (; times->with_ids < times->gathered.count; times->with_ids++) {
		struct pm_gathered *each = &times->gathered.items[times->with_ids];
		if (each->view)
			each->entry.stack = pm_stack_buffer_id(stacks, each->entry.stack);
	}
}

static struct pm_error *commit_task(struct pm_timeline *timeline, const struct pm_record *record)
{
	struct pm_task_record task;
	if (!pm_record_task(record, &task))
		return NULL;
	if (record->type == PM_RECORD_FORK)
		return pm_timeline_start_thread(timeline, task.pid, task.tid, record->time_ns);
	pm_timeline_end_thread(timeline, task.pid, task.tid, record->time_ns);
	return NULL;
}

#define KNOWN_VIEWS 64

struct pm_error *pm_sample_times_commit(struct pm_sample_times *times)
{
	struct pm_timeline *timeline = times->timeline;
	struct {
		const struct pm_view *view;
		uint32_t thread;
	} known[KNOWN_VIEWS] = { 0 };
	PM_VECTOR_EACH(each, &times->gathered) {
		const struct pm_view *view = each->view;
		if (!view) {
			PM_TRY(commit_task(timeline, each->record));
			memset(known, 0, sizeof(known));
			continue;
		}
		/* All views of a thread share a slot, so its name is always that of its last. */
		__typeof__(*known) *slot = &known[(uint32_t)view->tid % KNOWN_VIEWS];
		if (slot->view != view) {
			slot->view = view;
			PM_TRY(pm_timeline_thread(timeline, view->pid, view->tid, &slot->thread));
			PM_TRY(pm_timeline_name_thread(timeline, slot->thread, view->comm,
						       view->process_comm));
		}
		if (each->entry.kind == PM_TIMED_MARKER)
			PM_TRY(pm_timeline_add_detail(timeline,
						      times->details.data + each->entry.detail,
						      each->detail_size, &each->entry.detail));
		PM_TRY(pm_timeline_add(timeline, slot->thread, &each->entry));
	}
	times->gathered.count = times->with_ids = times->details.size = 0;
	return NULL;
}

void pm_sample_times_fini(struct pm_sample_times *times)
{
	PM_VECTOR_FINI(&times->gathered);
	if (times->tracepoints)
		pm_tracepoints_free(times->tracepoints);
	pm_buffer_fini(&times->details);
}
