#include "record/waits/watch.h"

#include "os/clock.h"
#include "os/kernel.h"
#include "os/task.h"
#include "record/unwind/stack_copy.h"
#include "record/waits/blocked_thread.h"

/* Every wait of this length is looked at, and a few of the shorter ones. */
#define LONG_WAIT_NS (50 * PM_NS_PER_MS)
#define SHORT_WAITS_PER_LOOK 8

/** The latest times, since the records of different CPUs may come in any order. */
struct pm_watched_thread {
	pid_t pid;
	pid_t tid;
	uint64_t blocked_ns;
	uint64_t resumed_ns;
	uint64_t stack_ns;
};

static uint64_t id_of(const struct pm_planned_event *event)
{
	return pm_load_u64(event->ids.data, false);
}

static void look_at(struct pm_wait_watch *watch, pid_t pid, pid_t tid)
{
	const struct pm_planned_event *event = watch->plan->wait_stacks;
	struct perf_event_attr attr = event->attr;
	if (pm_event_unwinds(event))
		pm_stack_copy_ask(&attr, watch->counters->rings.items[0].data_bytes);
	pm_pack_blocked_thread(pid, tid, id_of(event), &attr, &watch->records);
}

static void put_mark(struct pm_wait_watch *watch, bool is_tracing)
{
	const struct pm_planned_event *event = watch->plan->first;
	struct pm_packer *out = &watch->records;
	const struct pm_record_stamp stamp = { .time_ns = pm_clock_ns(event->attr.clockid) };
	size_t start =
		pm_pack_record_begin(out, PM_RECORD_SWITCH, is_tracing ? 0 : PM_MISC_SWITCH_OUT);
	pm_pack_stamp(stamp, event->attr.sample_type, out);
	pm_pack_u64(out, id_of(event));
	pm_pack_record_end(out, start);
	watch->is_tracing = is_tracing;
}

static struct pm_error *look_at_everyone(struct pm_wait_watch *watch)
{
	PM_SCOPED(pm_id_list) processes = { 0 };
	PM_TRY(pm_kernel_processes(&processes));
	PM_VECTOR_EACH(pid, &processes.ids) {
		PM_SCOPED(pm_id_list) threads = { 0 };
		PM_TRY(pm_kernel_threads(*pid, &threads));
		PM_VECTOR_EACH(tid, &threads.ids)
			look_at(watch, *pid, *tid);
	}
	return NULL;
}

/** A thread that sleeps throughout would otherwise be in no record. */
struct pm_error *pm_wait_watch_start(struct pm_wait_watch *watch, const struct pm_id_list *threads)
{
	if (!watch->plan->wait_stacks || watch->is_tracing)
		return NULL;
	put_mark(watch, true);
	PM_VECTOR_EACH(tid, &threads->ids) {
		if (*tid > 0)
			look_at(watch, pm_task_status_read(*tid).pid, *tid);
		else if (!watch->plan->cpus && !watch->plan->first->cgroup_path)
			PM_TRY(look_at_everyone(watch));
	}
	return NULL;
}

void pm_wait_watch_stop(struct pm_wait_watch *watch)
{
	if (watch->is_tracing)
		put_mark(watch, false);
}

/** @stamp starts at a record's process id, thread id and time. */
static struct pm_error *find_thread(struct pm_wait_watch *watch, struct pm_cursor stamp,
				    struct pm_watched_thread **out, uint64_t *out_time_ns)
{
	struct pm_watched_thread thread = { .pid = (pid_t)pm_cursor_u32(&stamp) };
	thread.tid = (pid_t)pm_cursor_u32(&stamp);
	*out_time_ns = pm_cursor_u64(&stamp);
	struct pm_map_entry *place = pm_map_entry(&watch->places, (uint32_t)thread.tid);
	PM_TRY_ALLOC(place);
	if (!place->number) {
		PM_TRY(PM_VECTOR_PUSH(&watch->threads, thread));
		place->number = watch->threads.count;
	}
	*out = &watch->threads.items[place->number - 1];
	return NULL;
}

static bool is_stack_of_wait(const struct pm_wait_watch *watch, uint64_t id)
{
	const struct pm_buffer *ids = &watch->plan->wait_stacks->ids;
	/* The kernel counts ids upwards, and this event's were taken one after another. */
	return id >= id_of(watch->plan->wait_stacks) &&
	       id <= pm_load_u64(ids->data + ids->size - sizeof(id), false);
}

static struct pm_error *learn(struct pm_wait_watch *watch, struct perf_event_header header,
			      struct pm_cursor body)
{
	bool is_sample = header.type == PM_RECORD_SAMPLE;
	if (is_sample ? !is_stack_of_wait(watch, pm_cursor_u64(&body)) :
			header.type != PM_RECORD_SWITCH && header.type != PM_RECORD_SWITCH_CPU_WIDE)
		return NULL;
	if (header.type != PM_RECORD_SWITCH)
		pm_cursor_skip(&body, sizeof(uint64_t)); /* the address, or the other thread */
	struct pm_watched_thread *thread = NULL;
	uint64_t time_ns = 0;
	PM_TRY(find_thread(watch, body, &thread, &time_ns));
	bool is_out = !is_sample && (header.misc & PM_MISC_SWITCH_OUT);
	watch->gate.switches += is_out && thread->tid;
	uint64_t *latest_ns = is_sample ? &thread->stack_ns :
			      is_out && !(header.misc & PM_MISC_SWITCH_PREEMPTED) ?
					  &thread->blocked_ns :
					  &thread->resumed_ns;
	*latest_ns = PM_MAX(*latest_ns, time_ns);
	return NULL;
}

static bool lacks_stack(const struct pm_watched_thread *thread)
{
	return thread->tid > 0 && thread->blocked_ns > thread->resumed_ns &&
	       thread->stack_ns <= thread->resumed_ns;
}

/** Forgets all threads but those whose turn has not come. */
static struct pm_error *look_at_due_threads(struct pm_wait_watch *watch)
{
	uint64_t now_ns = pm_clock_ns(watch->plan->first->attr.clockid);
	size_t count = 0;
	PM_VECTOR_EACH(thread, &watch->threads)
		count += lacks_stack(thread);
	size_t stride = 1 + count / SHORT_WAITS_PER_LOOK;
	size_t turn = watch->looks++;
	size_t kept = 0;
	pm_map_fini(&watch->places);
	PM_VECTOR_EACH(thread, &watch->threads) {
		if (!lacks_stack(thread))
			continue;
		if (turn++ % stride == 0 || now_ns >= thread->blocked_ns + LONG_WAIT_NS) {
			look_at(watch, thread->pid, thread->tid);
			continue;
		}
		struct pm_map_entry *place = pm_map_entry(&watch->places, (uint32_t)thread->tid);
		PM_TRY_ALLOC(place);
		watch->threads.items[kept++] = *thread;
		place->number = kept;
	}
	watch->threads.count = kept;
	return NULL;
}

struct pm_error *pm_wait_watch_follow(struct pm_wait_watch *watch, const struct pm_buffer *records)
{
	if (!watch->is_tracing)
		return NULL;
	struct pm_cursor cursor = pm_cursor_over(records->data, records->size, false);
	struct perf_event_header header;
	for (struct pm_cursor body; pm_next_record(&cursor, &header, &body);)
		PM_TRY(learn(watch, header, body));
	return look_at_due_threads(watch);
}

uint64_t pm_wait_watch_tick(struct pm_wait_watch *watch)
{
	return watch->is_tracing ? pm_gate_follow(&watch->gate, watch->counters) : UINT64_MAX;
}

void pm_wait_watch_fini(struct pm_wait_watch *watch)
{
	pm_packer_fini(&watch->records);
	PM_VECTOR_FINI(&watch->threads);
	pm_map_fini(&watch->places);
}
