#include "record/look_ahead/ticks.h"

/* From a tick to the switch that it causes, with room for a virtual machine's slow interrupts. */
#define AT_ONCE_NS 40000
#define MOST_LATE_OF_16 4
/* In perf's numbering: ax, bx, cx, dx, si, di, bp, sp, ip, flags, and r8 to r15. */
#define SAMPLED_REGISTERS 0xff03ff

struct perf_event_attr pm_ticks_attr(const struct perf_event_attr *recorded)
{
	return (struct perf_event_attr){
		.size = recorded->size,
		.type = recorded->type,
		.config = recorded->config,
		.sample_period = recorded->sample_period,
		.freq = recorded->freq,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER |
			       (recorded->freq ? PERF_SAMPLE_PERIOD : 0),
		.sample_regs_user = SAMPLED_REGISTERS,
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
}

/** @body is what follows the time. */
static void add_tick(struct pm_ticks *ticks, struct pm_tick *tick, struct pm_cursor *body)
{
	static const uint8_t first_eight[] = { PM_X86_RAX, PM_X86_RBX, PM_X86_RCX, PM_X86_RDX,
					       PM_X86_RSI, PM_X86_RDI, PM_X86_RBP, PM_X86_RSP };
	if (ticks->count == PM_MAX_WAITING_TICKS) {
		ticks->overflows++;
		return;
	}
	if (ticks->has_periods)
		tick->period = pm_cursor_u64(body);
	tick->is_64_bit = pm_cursor_u64(body) == PERF_SAMPLE_REGS_ABI_64;
	for (size_t i = 0; i < PM_COUNTOF(first_eight); i++)
		tick->general[first_eight[i]] = pm_cursor_u64(body);
	tick->ip = pm_cursor_u64(body);
	tick->flags = pm_cursor_u64(body);
	for (size_t i = PM_COUNTOF(first_eight); i < PM_X86_REGISTER_COUNT; i++)
		tick->general[i] = pm_cursor_u64(body);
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
