#include "perfdata/wait_sources.h"

#include "base/text.h"

#define SOFTWARE_CONTEXT_SWITCHES 3
#define HARDWARE_CYCLES 0
#define SLEEPING_STATES 0xff /* the bits above them mark a preemption */

static bool is_timer(const struct pm_event *event)
{
	return event->attr.type == PM_EVENT_SOFTWARE &&
	       event->attr.config <= PM_SOFTWARE_TASK_CLOCK;
}

/** On a hybrid processor, the high half of the config names the type of core. */
static bool counts_cycles(const struct pm_event *event)
{
	const struct pm_attr *attr = &event->attr;
	return (attr->type == PM_EVENT_HARDWARE && (uint32_t)attr->config == HARDWARE_CYCLES) ||
	       pm_event_name_matches(event->name, "cycles") ||
	       pm_event_name_matches(event->name, "cpu-cycles");
}

static bool is_sched_switch(const struct pm_event *event)
{
	return event->attr.type == PM_EVENT_TRACEPOINT &&
	       pm_event_name_matches(event->name, "sched:sched_switch");
}

static bool samples_every_hit(const struct pm_event *event)
{
	return !pm_attr_has(&event->attr, PM_ATTR_FREQ) && event->attr.sample_period == 1;
}

/** How well the samples of @event show where threads leave the CPU; 0 if not at all. */
static unsigned worth_for_stacks(const struct pm_event *event)
{
	bool counts_switches = event->attr.type == PM_EVENT_SOFTWARE &&
			       event->attr.config == SOFTWARE_CONTEXT_SWITCHES;
	if (!event->attr.sample_period || !(counts_switches || is_sched_switch(event)))
		return 0;
	if (pm_text_equal(event->name, PM_WAIT_STACKS_EVENT))
		return 8;
	return 1 + samples_every_hit(event) + 2 * pm_event_samples(event, PM_SAMPLE_CALLCHAIN);
}

static bool follows_every_thread(const struct pm_header *header, const struct pm_event *event)
{
	const struct pm_id_entry *id = event->id_count ? pm_header_id(header, event->ids[0]) : NULL;
	return id && id->tid == -1 && id->cpu >= 0;
}

static enum pm_wait_timing timing_by_tracepoint(const struct pm_header *header,
						const struct pm_event *event)
{
	if (!event || !is_sched_switch(event) || !samples_every_hit(event))
		return PM_TIMING_NONE;
	if (follows_every_thread(header, event) && pm_event_samples(event, PM_SAMPLE_RAW))
		return PM_TIMING_NEXT_THREAD;
	return header->is_simpleperf && header->events.count > 1 ? PM_TIMING_NEXT_SAMPLE :
								   PM_TIMING_NONE;
}

struct pm_wait_sources pm_wait_sources_of(const struct pm_header *header)
{
	struct pm_wait_sources sources = { 0 };
	const struct pm_event *lengths = NULL;
	bool has_switches = false;
	PM_VECTOR_EACH(entry, &header->events) {
		const struct pm_event *event = *entry;
		if (event->is_synthesized || !event->tid_at)
			continue;
		if (pm_text_equal(event->name, "offcpu-time"))
			lengths = event;
		if (!event->time_at)
			continue;
		has_switches |= pm_attr_has(&event->attr, PM_ATTR_CONTEXT_SWITCH);
		if (!sources.cpu && event->attr.sample_period &&
		    (is_timer(event) || counts_cycles(event)))
			sources.cpu = event;
		if (worth_for_stacks(event) >
		    (sources.stacks ? worth_for_stacks(sources.stacks) : 0))
			sources.stacks = event;
	}
	sources.timing =
		has_switches ? PM_TIMING_SWITCHES : timing_by_tracepoint(header, sources.stacks);
	sources.is_for_wall_time = has_switches && sources.stacks &&
				   pm_text_equal(sources.stacks->name, PM_WAIT_STACKS_EVENT);
	if (lengths && !(sources.timing && sources.stacks)) {
		sources.timing = PM_TIMING_PERIODS;
		sources.stacks = lengths;
	}
	return sources;
}

bool pm_wait_sources_is_cpu(const struct pm_wait_sources *sources, const struct pm_event *event)
{
	const struct pm_event *cpu = sources->cpu;
	if (!cpu || event == cpu)
		return cpu != NULL;
	bool is_other_pmu =
		event->attr.type != cpu->attr.type || event->attr.config != cpu->attr.config;
	return !is_timer(cpu) && is_other_pmu && counts_cycles(event);
}

uint64_t pm_wait_sources_interval_ns(const struct pm_wait_sources *sources)
{
	const struct pm_event *cpu = sources->cpu;
	if (cpu && pm_attr_has(&cpu->attr, PM_ATTR_FREQ))
		return PM_NS_PER_SECOND / cpu->attr.sample_period;
	return cpu && is_timer(cpu) ? cpu->attr.sample_period : 0;
}

bool pm_wait_sources_are_sampled(const struct pm_wait_sources *sources)
{
	return sources->is_for_wall_time ||
	       (sources->stacks && !samples_every_hit(sources->stacks));
}

/*
 * After 8 common bytes come the name (16), id and priority of the thread that leaves, its state as
 * a long, and the same three fields of the next. Only a 64-bit kernel's is more than 64 bytes.
 */
bool pm_sched_switch_decode(const struct pm_record *record, struct pm_sched_switch *out)
{
	struct pm_sample sample;
	if (!pm_sample_decode(record, &sample))
		return false;
	struct pm_cursor raw = pm_cursor_over(sample.raw.bytes, sample.raw.size, record->swap);
	pm_cursor_skip(&raw, 8 + 16);
	int32_t tid = (int32_t)pm_cursor_u32(&raw);
	pm_cursor_skip(&raw, 4);
	uint64_t state = sample.raw.size > 64 ? pm_cursor_u64(&raw) : pm_cursor_u32(&raw);
	pm_cursor_skip(&raw, 16);
	out->next_tid = (int32_t)pm_cursor_u32(&raw);
	out->is_preemption = !(state & SLEEPING_STATES);
	/* A thread that has ended has lost its id by its last switch. */
	return !raw.overrun && (tid == sample.who.tid || sample.who.tid == -1);
}
