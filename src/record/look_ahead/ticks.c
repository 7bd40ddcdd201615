#include "record/look_ahead/ticks.h"

#include <linux/hw_breakpoint.h>

/* From a tick to the switch that it causes, with room for a virtual machine's slow interrupts. */
#define AT_ONCE_NS 120000
#define MOST_LATE_OF_16 4
#define FINE_PERIOD_NS 250000
#define IP_REGISTER (1 << 8) /* in perf's numbering */

struct perf_event_attr pm_ticks_attr(const struct perf_event_attr *recorded, bool is_fine)
{
	struct perf_event_attr attr = {
		.size = recorded->size,
		.type = recorded->type,
		.config = recorded->config,
		.sample_period = recorded->sample_period,
		.freq = recorded->freq,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER |
			       (recorded->freq ? PERF_SAMPLE_PERIOD : 0),
		.sample_regs_user = IP_REGISTER,
		.disabled = 1,
		.inherit = recorded->inherit,
		.enable_on_exec = recorded->enable_on_exec,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.exclude_guest = recorded->exclude_guest,
		.sample_id_all = 1,
		.context_switch = 1,
		.wakeup_events = 1,
	};
	if (!pm_attr_is_timer(recorded))
		return attr;
	uint64_t period_ns = attr.freq ? PM_NS_PER_SECOND / attr.sample_freq : attr.sample_period;
	if (is_fine)
		attr.wakeup_events = (uint32_t)PM_MIN(period_ns / FINE_PERIOD_NS + 1, UINT32_MAX);
	attr.freq = 0;
	attr.sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
	attr.sample_period = period_ns / attr.wakeup_events;
	return attr;
}

struct perf_event_attr pm_ticks_breakpoint_attr(uint64_t vaddr)
{
	return (struct perf_event_attr){
		.size = PM_RECORDED_ATTR_SIZE,
		.type = PERF_TYPE_BREAKPOINT,
		.bp_type = HW_BREAKPOINT_X,
		.bp_addr = vaddr,
		.bp_len = sizeof(long),
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.sample_id_all = 1,
		.wakeup_events = 1,
	};
}

/** @body is what follows the time. That of a breakpoint is the only one with a single word. */
static void add_tick(struct pm_ticks *ticks, struct pm_tick *tick, struct pm_cursor *body)
{
	const struct perf_event_attr *attr = &ticks->attr;
	if (pm_cursor_left(body) == sizeof(uint64_t)) {
		tick->breakpoint_vaddr = pm_cursor_u64(body);
		tick->is_64_bit = true;
	} else if (++ticks->sample_count % attr->wakeup_events == 0) {
		tick->period = attr->freq ? pm_cursor_u64(body) :
					    attr->sample_period * attr->wakeup_events;
		tick->is_64_bit = pm_cursor_u64(body) == PERF_SAMPLE_REGS_ABI_64;
		tick->ip = pm_cursor_u64(body);
	} else {
		return;
	}
	if (ticks->count == PM_MAX_WAITING_TICKS)
		ticks->overflows++;
	else
		ticks->waiting[ticks->count++] = *tick;
}

/** @event has the thread and the time of the record with @header. */
static void follow(struct pm_tick *tick, const struct perf_event_header *header,
		   const struct pm_tick *event)
{
	if (header->type == PERF_RECORD_LOST)
		tick->state = PM_TICK_BLOCKED;
	if (header->type != PERF_RECORD_SWITCH || tick->tid != event->tid)
		return;
	bool is_out = header->misc & PERF_RECORD_MISC_SWITCH_OUT;
	if (is_out && !(header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT))
		tick->state = PM_TICK_BLOCKED;
	else if (tick->state == PM_TICK_RUNNING && is_out &&
		 event->time_ns - tick->time_ns <= AT_ONCE_NS)
		tick->state = PM_TICK_PREEMPTED_AT_ONCE;
	else if (tick->state != PM_TICK_BLOCKED)
		tick->state = PM_TICK_RAN_ON;
}

static void read_ring(struct pm_ticks *ticks)
{
	ticks->records.size = 0;
	pm_ring_take(ticks->ring, &ticks->records);
	struct pm_cursor records = pm_cursor_over(ticks->records.data, ticks->records.size, false);
	struct perf_event_header header;
	for (struct pm_cursor body; pm_next_record(&records, &header, &body);) {
		/* A sample and a switch both start with these. */
		struct pm_tick event = { .pid = (pid_t)pm_cursor_u32(&body) };
		event.tid = (pid_t)pm_cursor_u32(&body);
		event.time_ns = pm_cursor_u64(&body);
		if (header.type == PERF_RECORD_SAMPLE)
			add_tick(ticks, &event, &body);
		for (size_t i = 0; i < ticks->count; i++)
			follow(&ticks->waiting[i], &header, &event);
		for (struct pm_tick *taken = ticks->taken; taken; taken = taken->next_taken)
			follow(taken, &header, &event);
	}
}

bool pm_ticks_take(struct pm_ticks *ticks, struct pm_tick *out)
{
	pthread_mutex_lock(&ticks->lock);
	read_ring(ticks);
	bool has_one = ticks->count;
	if (has_one) {
		*out = ticks->waiting[--ticks->count];
		out->next_taken = ticks->taken;
		ticks->taken = out;
	}
	pthread_mutex_unlock(&ticks->lock);
	return has_one;
}

enum pm_tick_state pm_ticks_state(struct pm_ticks *ticks, const struct pm_tick *tick)
{
	pthread_mutex_lock(&ticks->lock);
	read_ring(ticks);
	enum pm_tick_state state = tick->state;
	pthread_mutex_unlock(&ticks->lock);
	return state;
}

bool pm_ticks_are_prompt(struct pm_ticks *ticks, bool is_late)
{
	pthread_mutex_lock(&ticks->lock);
	ticks->late_history = (uint16_t)(ticks->late_history << 1 | is_late);
	int late = __builtin_popcount(ticks->late_history);
	pthread_mutex_unlock(&ticks->lock);
	return late <= MOST_LATE_OF_16;
}

uint64_t pm_ticks_release(struct pm_ticks *ticks, const struct pm_tick *tick)
{
	pthread_mutex_lock(&ticks->lock);
	struct pm_tick **link = &ticks->taken;
	while (*link != tick)
		link = &(*link)->next_taken;
	*link = tick->next_taken;
	uint64_t overflows = ticks->overflows;
	ticks->overflows = 0;
	pthread_mutex_unlock(&ticks->lock);
	return overflows;
}

void pm_ticks_fini(struct pm_ticks *ticks)
{
	pm_buffer_fini(&ticks->records);
}
