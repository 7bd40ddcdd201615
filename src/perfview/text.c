#include "perfview/text.h"

#include "inspect/tracepoints/tracepoints.h"
#include "perfview/names.h"
#include "perfview/threads.h"

#define HARDWARE_CYCLES 0
#define SOFTWARE_CONTEXT_SWITCHES 3
#define CYCLES_PER_NS 2 /* a guess, for recordings that sample every so many cycles */
#define COMM_SIZE 16

enum cpu_rank { NOT_CPU, SOME_COUNTER, CYCLES, TIMER };
enum role { UNDECIDED, CPU_SAMPLE, SWITCH_TRACEPOINT, SWITCH_COUNTER, EXIT_TRACEPOINT, OTHER };

struct pm_perfview_text {
	const struct pm_filter *filter;
	struct pm_text_counts *counts;
	const struct pm_header *header;
	struct pm_tracepoints *tracepoints;
	PM_VECTOR(uint8_t) roles; /* by the event's index */
	bool has_switch_samples;  /* they have stacks, which the kernel's switch records lack */
	/* A recorder in a container sees its own thread ids, but tracepoints hold the host's. */
	struct pm_map sampled_tids;
	struct pm_perfview_frames frames;
	struct pm_perfview_lines lines;
	struct pm_perfview_threads threads;
};

/** `scrub` leaves of a tracepoint a raw event with its name, which is "GROUP:NAME". */
static bool is_tracepoint(const struct pm_event *event)
{
	const char *colon = strchr(event->name, ':');
	bool has_group = colon && colon[1 + strspn(colon + 1, "ukhIGHpPSDWebR")] &&
			 !strpbrk(event->name, "/=");
	return event->attr.type == PM_EVENT_TRACEPOINT ||
	       (event->attr.type == PM_EVENT_RAW && has_group);
}

static enum cpu_rank rank_of(const struct pm_header *header, const struct pm_filter *filter,
			     const struct pm_event *event)
{
	const struct pm_attr *attr = &event->attr;
	if (!pm_filter_takes_event(filter, header, event) || is_tracepoint(event))
		return NOT_CPU;
	if (attr->type == PM_EVENT_SOFTWARE)
		return attr->config <= PM_SOFTWARE_TASK_CLOCK ? TIMER : NOT_CPU;
	if ((attr->type == PM_EVENT_HARDWARE && (uint32_t)attr->config == HARDWARE_CYCLES) ||
	    pm_event_name_matches(event->name, "cycles") ||
	    pm_event_name_matches(event->name, "cpu-cycles") ||
	    pm_event_name_matches(event->name, "cpu_cycles"))
		return CYCLES;
	return attr->type == PM_EVENT_HARDWARE || attr->type == PM_EVENT_RAW ? SOME_COUNTER :
									       NOT_CPU;
}

bool pm_perfview_is_cpu_event(const struct pm_header *header, const struct pm_filter *filter,
			      const struct pm_event *event)
{
	const struct pm_event *best = NULL;
	enum cpu_rank best_rank = NOT_CPU;
	PM_VECTOR_EACH(other, &header->events) {
		if (rank_of(header, filter, *other) > best_rank) {
			best = *other;
			best_rank = rank_of(header, filter, best);
		}
	}
	if (!best || rank_of(header, filter, event) != best_rank)
		return false;
	/* Hybrid processors count cycles with an event for each kind of core. */
	return best_rank == CYCLES ||
	       (event->attr.type == best->attr.type && event->attr.config == best->attr.config);
}

static enum role decide_role(const struct pm_perfview_text *text, const struct pm_event *event)
{
	const struct pm_attr *attr = &event->attr;
	if (!pm_filter_takes_event(text->filter, text->header, event))
		return OTHER;
	if (is_tracepoint(event) && pm_event_name_matches(event->name, "sched:sched_switch"))
		return SWITCH_TRACEPOINT;
	if (is_tracepoint(event) && pm_event_name_matches(event->name, "sched:sched_process_exit"))
		return EXIT_TRACEPOINT;
	if (attr->type != PM_EVENT_SOFTWARE || attr->config != SOFTWARE_CONTEXT_SWITCHES)
		return pm_perfview_is_cpu_event(text->header, text->filter, event) ? CPU_SAMPLE :
										     OTHER;
	bool has_tracepoint = false;
	PM_VECTOR_EACH(other, &text->header->events)
		has_tracepoint |= pm_event_name_matches((*other)->name, "sched:sched_switch");
	bool has_every_switch = !pm_attr_has(attr, PM_ATTR_FREQ) && attr->sample_period == 1;
	return has_every_switch && !has_tracepoint ? SWITCH_COUNTER : OTHER;
}

static struct pm_error *find_role(struct pm_perfview_text *text, const struct pm_event *event,
				  enum role *out)
{
	if (event->index >= text->roles.count)
		PM_TRY(PM_VECTOR_RESIZE(&text->roles, event->index + 1));
	uint8_t *role = &text->roles.items[event->index];
	if (*role == UNDECIDED)
		*role = decide_role(text, event);
	*out = *role;
	return NULL;
}

static struct pm_error *start(void *context, const struct pm_recording *recording)
{
	struct pm_perfview_text *text = context;
	text->header = recording->header;
	text->frames.architecture = recording->origin->architecture;
	PM_VECTOR_EACH(event, &text->header->events) {
		if (!is_tracepoint(*event) && (*event)->attr.type != PM_EVENT_SOFTWARE)
			continue;
		enum role role = decide_role(text, *event);
		text->has_switch_samples |= role == SWITCH_TRACEPOINT || role == SWITCH_COUNTER;
	}
	text->frames.namer.binaries = recording->binaries;
	return pm_tracepoints_new(text->header, NULL, NULL, &text->tracepoints);
}

static struct pm_error *put_stack(struct pm_perfview_text *text, const struct pm_item *item)
{
	const struct pm_stack *stack;
	PM_TRY(pm_item_stack(item, &stack));
	PM_TRY(pm_perfview_put_stack(&text->frames, stack, &text->lines.text));
	pm_buffer_char(&text->lines.text, '\n');
	return NULL;
}

static bool is_timed(const struct pm_item *item)
{
	return pm_event_counts_time(item->event) && item->sample->period > 1;
}

static uint64_t weight_of(const struct pm_item *item)
{
	const struct pm_attr *attr = &item->event->attr;
	uint64_t weight_ns = item->sample->period / CYCLES_PER_NS;
	if (is_timed(item))
		weight_ns = item->sample->period;
	else if (pm_attr_has(attr, PM_ATTR_FREQ) && attr->sample_period)
		weight_ns = PM_NS_PER_SECOND / attr->sample_period;
	/* The text has microseconds. */
	return PM_MIN(PM_MAX(weight_ns, 1000), PM_NS_PER_SECOND);
}

/** PerfView tells an event's kind by what follows its first colon, so only plain names are safe. */
static const char *cpu_event_name(const struct pm_event *event)
{
	const char *name = event->name;
	const char *end = name + strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_/");
	if (*end == ':')
		end += 1 + strspn(end + 1, "ukhpPHGIS");
	if (*name >= 'a' && *name <= 'z' && !*end)
		return name;
	return pm_event_counts_time(event) ? "cpu-clock" : "cycles";
}

static struct pm_error *put_cpu_sample(struct pm_perfview_text *text, const struct pm_item *item,
				       struct pm_line_head *head)
{
	/* Look-ahead gives the time of a tick to one sample. The others only carry branches. */
	if (pm_event_counts_time(item->event) && !is_timed(item) &&
	    pm_event_samples(item->event, PM_SAMPLE_BRANCH_STACK))
		return NULL;
	uint64_t weight_ns = weight_of(item);
	if (!pm_event_samples(item->event, PM_SAMPLE_TIME))
		head->time_ns = text->lines.now_ns + weight_ns;
	head->event = cpu_event_name(item->event);
	PM_TRY(pm_perfview_threads_run(&text->threads, head));
	PM_TRY(pm_perfview_lines_begin_cpu(&text->lines, head, weight_ns, is_timed(item)));
	pm_buffer_char(&text->lines.text, '\n');
	text->counts->cpu_samples++;
	return put_stack(text, item);
}

/** Leaves @change as it is where the recording lacks the tracepoint's format. */
static struct pm_error *read_switch(struct pm_perfview_text *text, const struct pm_item *item,
				    char next_comm[static COMM_SIZE + 1],
				    struct pm_thread_switch *change)
{
	static const char states[] = "SDTtXZPI"; /* for each bit */
	const struct pm_bytes raw = item->sample->raw;
	const struct pm_trace_fields *fields;
	PM_TRY(pm_tracepoints_fields(text->tracepoints, item->event, &fields));
	if (pm_trace_fields_lookup(fields, "next_pid", raw).kind != PM_TRACE_NUMBER)
		return NULL;
	struct pm_map_entry *own = pm_map_entry(
		&text->sampled_tids, pm_trace_fields_lookup(fields, "prev_pid", raw).number);
	PM_TRY_ALLOC(own);
	own->number = (uint64_t)item->sample->who.tid;
	uint64_t next_tid = pm_trace_fields_lookup(fields, "next_pid", raw).number;
	const struct pm_map_entry *next = pm_map_find(&text->sampled_tids, next_tid);
	const struct pm_bytes comm = pm_trace_fields_lookup(fields, "next_comm", raw).bytes;
	/* It may be a thread that the filter is to keep out. PerfView goes by the id alone. */
	if (comm.size && pm_filter_is_empty(text->filter))
		memcpy(next_comm, comm.bytes, PM_MIN(comm.size, COMM_SIZE));
	unsigned state = pm_trace_fields_lookup(fields, "prev_state", raw).number & 0xff;
	*change = (struct pm_thread_switch){
		(int32_t)pm_trace_fields_lookup(fields, "prev_prio", raw).number,
		state ? states[__builtin_ctz(state)] : 'R',
		{ next_comm, (int32_t)(next && (int32_t)next->number > 0 ? next->number : next_tid),
		  (int32_t)pm_trace_fields_lookup(fields, "next_prio", raw).number },
	};
	return NULL;
}

static struct pm_error *put_switch_sample(struct pm_perfview_text *text, const struct pm_item *item,
					  const struct pm_line_head *head, enum role role)
{
	char next_comm[COMM_SIZE + 1] = "";
	struct pm_thread_switch change = { PM_DEFAULT_PRIORITY, 'S', PM_IDLE_TASK };
	if (role == SWITCH_TRACEPOINT)
		PM_TRY(read_switch(text, item, next_comm, &change));
	bool is_open;
	PM_TRY(pm_perfview_threads_switch(&text->threads, head, &change, &is_open));
	text->counts->switches += is_open;
	return is_open ? put_stack(text, item) : NULL;
}

/** The parallel part. Whether a switch's stack is needed shows only in order. */
static struct pm_error *unwind(void *context, const struct pm_item *item)
{
	const struct pm_perfview_text *text = context;
	const struct pm_stack *stack;
	bool needs_unwinding = item->sample->user_stack.size &&
			       pm_perfview_is_cpu_event(text->header, text->filter, item->event);
	return needs_unwinding ? pm_item_stack(item, &stack) : NULL;
}

static struct pm_error *take_sample(void *context, const struct pm_item *item)
{
	struct pm_perfview_text *text = context;
	const struct pm_record_id *who = &item->sample->who;
	struct pm_line_head head = { item->view->comm, who->pid,     who->tid,
				     who->cpu,	       who->time_ns, item->sample->period };
	enum role role = OTHER;
	PM_TRY(find_role(text, item->event, &role));
	if (role == CPU_SAMPLE)
		return put_cpu_sample(text, item, &head);
	text->counts->other_samples++;
	if (role == SWITCH_TRACEPOINT || role == SWITCH_COUNTER)
		return put_switch_sample(text, item, &head, role);
	return role == EXIT_TRACEPOINT ? pm_perfview_threads_exit(&text->threads, &head) : NULL;
}

static struct pm_error *take_switch_record(struct pm_perfview_text *text,
					   const struct pm_item *item)
{
	const struct pm_record_id who = pm_record_id(item->record);
	if (!item->view || who.tid <= 0 || !pm_filter_takes_time(text->filter, who.time_ns) ||
	    !pm_filter_takes_thread(text->filter, who.pid, who.tid, item->view->comm))
		return NULL;
	const struct pm_line_head head = { item->view->comm, who.pid, who.tid, who.cpu,
					   who.time_ns };
	if (!(item->record->misc & PM_MISC_SWITCH_OUT))
		return pm_perfview_threads_run(&text->threads, &head);
	if (text->has_switch_samples || text->filter->events.count)
		return NULL;
	const struct pm_thread_switch change = {
		PM_DEFAULT_PRIORITY, item->record->misc & PM_MISC_SWITCH_PREEMPTED ? 'R' : 'S',
		PM_IDLE_TASK
	};
	bool is_open;
	PM_TRY(pm_perfview_threads_switch(&text->threads, &head, &change, &is_open));
	if (is_open)
		pm_buffer_char(&text->lines.text, '\n');
	text->counts->switches += is_open;
	return NULL;
}

static struct pm_error *take_record(void *context, const struct pm_item *item)
{
	struct pm_perfview_text *text = context;
	uint32_t type = item->record->type;
	if (type == PM_RECORD_SWITCH || type == PM_RECORD_SWITCH_CPU_WIDE)
		return take_switch_record(text, item);
	struct pm_task_record task;
	if ((type == PM_RECORD_FORK || type == PM_RECORD_EXIT) &&
	    pm_record_task(item->record, &task))
		return pm_perfview_threads_set_ended(&text->threads, task.tid,
						     type == PM_RECORD_EXIT);
	return NULL;
}

static struct pm_error *finish(void *context, const struct pm_recording *recording PM_UNUSED)
{
	struct pm_perfview_text *text = context;
	text->counts->jit_frames = text->frames.jit_count;
	text->counts->named_jit_frames = text->frames.named_jit_count;
	return pm_perfview_lines_finish(&text->lines);
}

struct pm_consumer pm_perfview_text_consumer(struct pm_perfview_text *text)
{
	return (struct pm_consumer){ .context = text,
				     .start = start,
				     .trace_uses = PM_TRACE_FOR_STACKS,
				     .sample = unwind,
				     .ordered_sample = take_sample,
				     .ordered_record = take_record,
				     .finish = finish };
}

struct pm_error *pm_perfview_text_new(struct pm_zip_writer *zip, const char *name,
				      const struct pm_filter *filter, struct pm_text_counts *counts,
				      struct pm_perfview_text **out)
{
	struct pm_perfview_text *text = calloc(1, sizeof(*text));
	PM_TRY_ALLOC(text);
	text->filter = filter;
	text->counts = counts;
	text->lines = (struct pm_perfview_lines){ zip, name };
	text->threads.lines = &text->lines;
	*out = text;
	return NULL;
}

void pm_perfview_text_free(struct pm_perfview_text *text)
{
	if (!text)
		return;
	pm_tracepoints_free(text->tracepoints);
	PM_VECTOR_FINI(&text->roles);
	pm_map_fini(&text->sampled_tids);
	pm_perfview_frames_fini(&text->frames);
	pm_perfview_lines_fini(&text->lines);
	pm_perfview_threads_fini(&text->threads);
	free(text);
}
