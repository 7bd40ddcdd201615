#include "record/look_ahead/ticks.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* From a tick to the switch that it causes, with room for a virtual machine's slow interrupts. */
#define AT_ONCE_NS 40000
/* A thread with this much user time for each unit in the kernel is hardly ever in a system call. */
#define COMPUTE_BOUND_RATIO 32

enum stat_field {
	STAT_NAME = 2,
	STAT_STATE = 3,
	STAT_USER_TIME = 14,
	STAT_KERNEL_TIME = 15,
	STAT_CPU = 39
};

struct perf_event_attr pm_ticks_attr(const struct perf_event_attr *recorded)
{
	return (struct perf_event_attr){
		.size = recorded->size,
		.type = recorded->type,
		.config = recorded->config,
		.sample_period = recorded->sample_period,
		.freq = recorded->freq,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       (recorded->freq ? PERF_SAMPLE_PERIOD : 0),
		.disabled = 1,
		.inherit = 1,
		.enable_on_exec = recorded->enable_on_exec,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.sample_id_all = 1,
		.context_switch = 1,
		.wakeup_events = 1,
	};
}

static void note_switch(struct pm_tick *tick, uint16_t misc, uint64_t time_ns)
{
	bool is_out = misc & PERF_RECORD_MISC_SWITCH_OUT;
	if (is_out && !(misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT))
		tick->state = PM_TICK_BLOCKED;
	else if (tick->state == PM_TICK_RUNNING && is_out && time_ns - tick->time_ns <= AT_ONCE_NS)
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
		struct pm_tick tick = { .pid = (pid_t)pm_cursor_u32(&body) };
		tick.tid = (pid_t)pm_cursor_u32(&body);
		tick.time_ns = pm_cursor_u64(&body);
		tick.period = pm_cursor_u64(&body);
		if (header.type == PERF_RECORD_SAMPLE && ticks->count < PM_MAX_WAITING_TICKS)
			ticks->waiting[ticks->count++] = tick;
		else if (header.type == PERF_RECORD_SAMPLE)
			ticks->passed_over++;
		for (size_t i = 0; i < ticks->count; i++) {
			if (header.type == PERF_RECORD_SWITCH && ticks->waiting[i].tid == tick.tid)
				note_switch(&ticks->waiting[i], header.misc, tick.time_ns);
			else if (header.type == PERF_RECORD_LOST)
				ticks->waiting[i].state = PM_TICK_BLOCKED;
		}
	}
}

/** @fields starts at the parenthesis that ends the second field, which is the name. */
static const char *stat_field(const char *fields, enum stat_field wanted)
{
	for (int field = STAT_NAME; field < (int)wanted && *fields; field++)
		fields = strchrnul(fields + 1, ' ');
	return *fields ? fields + 1 : fields;
}

static uint64_t stat_number(const char *fields, enum stat_field wanted)
{
	const char *digits = stat_field(fields, wanted);
	uint64_t number = 0;
	pm_text_scan_u64(&digits, 10, &number);
	return number;
}

static bool is_safe_to_stop(const struct pm_ticks *ticks, const struct pm_tick *tick)
{
	char text[1024];
	snprintf(text, sizeof(text), "/proc/%d/task/%d/stat", tick->pid, tick->tid);
	PM_AUTO_CLOSE int fd =
		tick->state == PM_TICK_BLOCKED ? -1 : open(text, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);
	text[PM_MAX(size, 0)] = '\0';
	const char *fields = strrchr(text, ')');
	if (!fields || *stat_field(fields, STAT_STATE) != 'R')
		return false;
	if (tick->state == PM_TICK_PREEMPTED_AT_ONCE &&
	    stat_number(fields, STAT_CPU) == (uint64_t)ticks->ring->cpu)
		return true;
	return stat_number(fields, STAT_KERNEL_TIME) * COMPUTE_BOUND_RATIO <
	       stat_number(fields, STAT_USER_TIME);
}

bool pm_ticks_next(struct pm_ticks *ticks, struct pm_tick *out)
{
	for (read_ring(ticks); ticks->count;) {
		size_t count = ticks->count;
		*out = ticks->waiting[count - 1];
		bool is_safe = is_safe_to_stop(ticks, out);
		/* If this thread lost the CPU meanwhile, the answer is out of date. */
		read_ring(ticks);
		if (ticks->count != count || ticks->waiting[count - 1].state != out->state)
			continue;
		ticks->count--;
		if (is_safe)
			return true;
		ticks->passed_over++;
	}
	return false;
}

void pm_ticks_fini(struct pm_ticks *ticks)
{
	pm_buffer_fini(&ticks->records);
}
