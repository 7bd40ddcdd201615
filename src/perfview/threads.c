#include "perfview/threads.h"

#include "perfview/names.h"

enum state { RUNNING, BLOCKED, ENDED };

static enum state state_of(const struct pm_perfview_threads *threads, int32_t tid)
{
	const struct pm_map_entry *entry = pm_map_find(&threads->states, (uint64_t)tid);
	return entry ? (enum state)entry->number : RUNNING;
}

/** Every CPU's idle task has the id 0, so that id has no one state. */
static struct pm_error *set_state(struct pm_perfview_threads *threads, int32_t tid,
				  enum state state)
{
	struct pm_map_entry *entry = pm_map_entry(&threads->states, (uint64_t)tid);
	PM_TRY_ALLOC(entry);
	entry->number = tid > 0 ? state : RUNNING;
	return NULL;
}

static void put_task(struct pm_buffer *out, const char *prefix, const struct pm_task_name *task)
{
	pm_buffer_text(out, prefix);
	pm_buffer_text(out, "comm=");
	pm_perfview_put_comm(out, task->comm);
	pm_buffer_text(out, prefix);
	pm_buffer_text(out, "pid=");
	pm_buffer_decimal(out, (uint64_t)PM_MAX(task->tid, 0), 0, ' ');
	pm_buffer_text(out, prefix);
	pm_buffer_text(out, "prio=");
	pm_buffer_decimal(out, (uint64_t)PM_MAX(task->priority, 0), 0, ' ');
}

static struct pm_error *write_switch(struct pm_perfview_threads *threads, struct pm_line_head head,
				     const struct pm_thread_switch *change)
{
	head.event = "sched:sched_switch";
	head.period = 1;
	PM_TRY(pm_perfview_lines_begin(threads->lines, &head));
	struct pm_buffer *out = &threads->lines->text;
	put_task(out, " prev_", &(struct pm_task_name){ head.comm, head.tid, change->priority });
	pm_buffer_text(out, " prev_state=");
	pm_buffer_char(out, change->state);
	pm_buffer_text(out, " ==>");
	put_task(out, " next_", &change->next);
	pm_buffer_char(out, '\n');
	return NULL;
}

static struct pm_error *write_handover(struct pm_perfview_threads *threads,
				       const struct pm_line_head *head, struct pm_task_name next)
{
	PM_TRY(write_switch(threads, *head,
			    &(struct pm_thread_switch){ PM_DEFAULT_PRIORITY, 'R', next }));
	pm_buffer_char(&threads->lines->text, '\n');
	return NULL;
}

/** The idle task stands in for the thread that made way, and runs again so as not to be blocked. */
static struct pm_error *wake(struct pm_perfview_threads *threads, const struct pm_line_head *when,
			     struct pm_task_name task)
{
	if (state_of(threads, task.tid) != BLOCKED)
		return NULL;
	const struct pm_line_head idle = { PM_IDLE_COMM, .cpu = when->cpu,
					   .time_ns = when->time_ns };
	PM_TRY(write_handover(threads, &idle, task));
	PM_TRY(write_handover(threads, &idle, PM_IDLE_TASK));
	return set_state(threads, task.tid, RUNNING);
}

static struct pm_task_name task_of(const struct pm_line_head *head)
{
	return (struct pm_task_name){ head->comm, head->tid, PM_DEFAULT_PRIORITY };
}

struct pm_error *pm_perfview_threads_run(struct pm_perfview_threads *threads,
					 const struct pm_line_head *head)
{
	return wake(threads, head, task_of(head));
}

struct pm_error *pm_perfview_threads_switch(struct pm_perfview_threads *threads,
					    const struct pm_line_head *head,
					    const struct pm_thread_switch *change,
					    bool *out_is_open)
{
	/* A thread's last switch would leave it blocked until the end of the trace. */
	*out_is_open = head->tid >= 0 && state_of(threads, head->tid) != ENDED &&
		       change->state != 'X' && change->state != 'Z';
	if (!*out_is_open)
		return wake(threads, head, change->next);
	PM_TRY(pm_perfview_threads_run(threads, head));
	PM_TRY(write_switch(threads, *head, change));
	pm_perfview_lines_block(threads->lines, head->tid);
	PM_TRY(set_state(threads, head->tid, BLOCKED));
	if (state_of(threads, change->next.tid) == BLOCKED)
		PM_TRY(set_state(threads, change->next.tid, RUNNING));
	return NULL;
}

struct pm_error *pm_perfview_threads_exit(struct pm_perfview_threads *threads,
					  const struct pm_line_head *head)
{
	const struct pm_task_name task = task_of(head);
	PM_TRY(wake(threads, head, task));
	/* PerfView gives an exit all the time since the thread's last switch, a second time. */
	PM_TRY(write_handover(threads, head, task));
	struct pm_line_head exit = *head;
	exit.event = "sched:sched_process_exit";
	exit.period = 1;
	PM_TRY(pm_perfview_lines_begin(threads->lines, &exit));
	put_task(&threads->lines->text, " ", &task);
	pm_buffer_text(&threads->lines->text, "\n\n");
	return set_state(threads, head->tid, ENDED);
}

struct pm_error *pm_perfview_threads_set_ended(struct pm_perfview_threads *threads, int32_t tid,
					       bool has_ended)
{
	return set_state(threads, tid, has_ended ? ENDED : RUNNING);
}

void pm_perfview_threads_fini(struct pm_perfview_threads *threads)
{
	pm_map_fini(&threads->states);
}
