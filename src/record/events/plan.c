#include "record/events/plan.h"

#include "record/events/cgroups.h"
#include "record/events/pending_event.h"
#include "record/events/remedies.h"

#include <time.h>

static struct pm_error *name_probe(struct pm_pending_event *pending)
{
	const struct pm_recorder_event *request = pending->request;
	long type = pm_kernel_setting(PM_UPROBE_TYPE_PATH, -1);
	if (type < 0)
		return pm_error_new(PM_EUNSUPPORTED, "this kernel has no uprobes");
	const struct pm_encoding encoding = {
		.type = (uint32_t)type,
		.config = { (uint64_t)request->uprobe_semaphore_off << 32,
			    (uintptr_t)request->uprobe_path, request->uprobe_file_off },
	};
	pending->event =
		(struct pm_named_event){ .encodings = { { encoding }, 1 }, .stem = request->name };
	pm_encoding_apply(&encoding, &pending->attr);
	return NULL;
}

/** What the name says of the rate and the exclusions comes before what the options say. */
static struct pm_error *name_event(struct pm_plan *plan, struct pm_pending_event *pending)
{
	const struct pm_recorder_options *options = pending->options;
	const struct pm_recorder_event *request = pending->request;
	struct perf_event_attr *attr = &pending->attr;
	PM_TRY(request->uprobe_path ?
		       name_probe(pending) :
		       pm_event_name_parse(request->name, &plan->arena, attr, &pending->event));
	if (request->filter && attr->type != PERF_TYPE_TRACEPOINT)
		return pm_error_new(
			PM_EUSAGE, "--filter is for tracepoints; put it right after the -e of one");
	pending->frequency_hz = attr->freq ? attr->sample_freq : options->frequency_hz;
	pending->period = attr->freq	      ? 0 :
			  attr->sample_period ? attr->sample_period :
			  request->period     ? request->period :
						options->period;
	if (!attr->exclude_kernel && !attr->exclude_user && attr->type != PERF_TYPE_TRACEPOINT) {
		attr->exclude_kernel = options->excludes_kernel;
		attr->exclude_user = options->excludes_user;
		attr->exclude_hv |= options->excludes_kernel || options->excludes_user;
	}
	return NULL;
}

static void set_rate(struct pm_pending_event *pending, uint64_t default_hz)
{
	struct perf_event_attr *attr = &pending->attr;
	bool counts_hits = attr->type == PERF_TYPE_TRACEPOINT || pending->request->uprobe_path;
	attr->freq = !pending->period && !counts_hits;
	if (!attr->freq) {
		attr->sample_period = PM_MAX(pending->period, 1);
		/* With a period field, the kernel samples every hit of a software event. */
		if (attr->sample_period > 1 && !pending->event.is_hardware &&
		    !pm_attr_is_timer(attr))
			attr->sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
		return;
	}
	attr->sample_freq = pending->frequency_hz ? pending->frequency_hz : default_hz;
	long highest = pm_kernel_setting(PM_MAX_SAMPLE_RATE_PATH, 0);
	if (highest > 0 && attr->sample_freq > (uint64_t)highest) {
		attr->sample_freq = (uint64_t)highest;
		pm_notes_add(pending->notes, PM_NOTE_WARNING,
			     "sampling at %ld Hz, the most that kernel.perf_event_max_sample_rate "
			     "allows",
			     highest);
	}
}

/** Without perf events, a thread's CPU timer can fire only when the kernel's own clock ticks. */
static void keep_to_jiffies(struct pm_pending_event *pending)
{
	struct perf_event_attr *attr = &pending->attr;
	uint64_t jiffy_ns = pm_kernel_jiffy_ns();
	uint64_t interval_ns = pm_attr_interval_ns(attr);
	if (interval_ns >= jiffy_ns)
		return;
	attr->sample_period = attr->freq ? PM_NS_PER_SECOND / jiffy_ns : jiffy_ns;
	if (pending->frequency_hz || pending->period)
		pm_notes_add(
			pending->notes, PM_NOTE_WARNING,
			"sampling at %d Hz, the most that this kernel allows without perf events",
			(int)(PM_NS_PER_SECOND / jiffy_ns));
}

static void set_fields(const struct pm_plan *plan, struct pm_pending_event *pending)
{
	const struct pm_recorder_options *options = pending->options;
	struct perf_event_attr *attr = &pending->attr;
	attr->size = PM_RECORDED_ATTR_SIZE;
	attr->sample_type =
		PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD;
	if (options->event_count > 1)
		attr->sample_type |= PERF_SAMPLE_IDENTIFIER;
	if (attr->type == PERF_TYPE_TRACEPOINT)
		attr->sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_CPU;
	if (options->has_cpu_field || options->is_system_wide)
		attr->sample_type |= PERF_SAMPLE_CPU;
	if (options->has_data_addresses && !pending->is_computed)
		attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
	attr->disabled = 1;
	attr->inherit = pm_recorder_inherits(options);
	attr->enable_on_exec = plan->starts_on_exec && !options->window_count;
	attr->sample_id_all = 1;
	if (!pending->event.chooses_guest)
		attr->exclude_guest = pending->event.is_hardware;
	/* Unlike perf's default clock, CLOCK_MONOTONIC is one that JITs and we can read too. */
	attr->use_clockid = 1;
	attr->clockid = options->has_clock_id ? options->clock_id : CLOCK_MONOTONIC;
}

static struct pm_error *set_call_graph(struct pm_pending_event *pending)
{
	const struct pm_recorder_options *options = pending->options;
	struct perf_event_attr *attr = &pending->attr;
	if (options->call_graph == PM_CALL_GRAPH_NONE || pending->request->has_no_stacks)
		return NULL;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->exclude_callchain_kernel = attr->exclude_kernel;
	if (options->call_graph == PM_CALL_GRAPH_LBR) {
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
					   PERF_SAMPLE_BRANCH_NO_FLAGS |
					   PERF_SAMPLE_BRANCH_NO_CYCLES;
	} else if (options->call_graph == PM_CALL_GRAPH_DWARF) {
		if (!PM_UNWIND_REGISTERS)
			return pm_error_new(PM_EUNSUPPORTED,
					    "stack dumps are not supported on this "
					    "architecture; use --call-graph fp");
		uint32_t bytes = options->stack_dump_bytes;
		attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = PM_UNWIND_REGISTERS;
		attr->sample_stack_user =
			bytes ? PM_ALIGN_UP(bytes, 8) : PM_DEFAULT_STACK_DUMP_BYTES;
		attr->exclude_callchain_user = 1;
	}
	return NULL;
}

/** Tasks and mappings are reported once, with the first event. */
static void add_side_records(struct pm_pending_event *pending)
{
	struct perf_event_attr *attr = &pending->attr;
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;
	/* Unwinders want the mappings that hold unwind tables and stacks too. */
	attr->mmap_data = pending->options->has_data_addresses ||
			  pending->options->call_graph == PM_CALL_GRAPH_DWARF;
	attr->context_switch = pending->options->has_switch_events;
	struct perf_event_attr trial = pm_kernel_idle_event();
	trial.build_id = 1;
	attr->build_id = pm_kernel_try_event(&trial, 0, -1) == 0; /* since Linux 5.12 */
}

static const char *final_name(struct pm_plan *plan, const struct pm_pending_event *pending)
{
	const struct pm_named_event *event = &pending->event;
	if (pending->request->label || event->label)
		return event->label ? event->label : pending->request->label;
	const struct perf_event_attr *attr = &pending->attr;
	const char *space = attr->exclude_kernel ? "u" : attr->exclude_user ? "k" : "";
	bool has_colon = (*space || attr->precise_ip) && !strchr(event->stem, '/');
	return pm_arena_printf(&plan->arena, "%s%s%s%.*s", event->stem, has_colon ? ":" : "", space,
			       (int)attr->precise_ip, "ppp");
}

/** Completes the attr, and sets *@out_number to what the kernel says to it in the end. */
static struct pm_error *settle(struct pm_plan *plan, struct pm_pending_event *pending,
			       bool has_hardware_branches, int *out_number)
{
	set_fields(plan, pending);
	set_rate(pending,
		 pending->is_computed ? PM_DEFAULT_BURST_FREQUENCY_HZ : PM_DEFAULT_FREQUENCY_HZ);
	/* A burst grows with the time that it stands for, so look-ahead keeps any rate. */
	if (pending->is_left_to_agents && !pending->is_computed)
		keep_to_jiffies(pending);
	PM_TRY(set_call_graph(pending));
	if (has_hardware_branches)
		pm_pending_event_ask_for_branches(pending);
	if (!plan->first)
		add_side_records(pending);
	return pm_pending_event_fall_back(pending, &plan->arena, out_number);
}

static struct pm_error *choose_branch_source(struct pm_plan *plan,
					     const struct pm_pending_event *pending,
					     enum pm_branch_source *out)
{
	*out = plan->first ? PM_BRANCHES_NONE : pending->options->branches;
	if (*out != PM_BRANCHES_AUTO)
		return NULL;
	struct pm_pending_event trial = *pending;
	trial.notes = NULL;
	int number = ENOENT;
	if (pending->event.is_hardware)
		PM_TRY(settle(plan, &trial, true, &number));
	/* What this user may not record, look-ahead does not get either. */
	*out = number && !pm_kernel_is_refusal(number) ? PM_BRANCHES_LOOK_AHEAD :
							 PM_BRANCHES_HARDWARE;
	return NULL;
}

static bool needs_tracker(const struct pm_pending_event *pending)
{
	const struct pm_recorder_options *options = pending->options;
	return options->window_count || options->cpus || pending->request->cgroup ||
	       pending->event.misses_cores || (!options->is_system_wide && !pending->attr.inherit);
}

static struct pm_error *finish_event(struct pm_plan *plan, const struct pm_pending_event *pending,
				     struct pm_planned_event *out)
{
	const struct pm_recorder_event *request = pending->request;
	if (request->cgroup)
		PM_TRY(pm_cgroup_find(request->cgroup, &plan->arena, &out->cgroup_path));
	if (!plan->first)
		plan->has_tracker = needs_tracker(pending);
	out->attr = pending->attr;
	if (request->uprobe_path)
		out->attr.config1 = 0; /* the path, as an address of ours */
	out->encodings = pending->event.encodings;
	out->filter = request->filter;
	out->joins_group = request->joins_group;
	if (pending->attr.type == PERF_TYPE_TRACEPOINT)
		PM_TRY_ALLOC(out->tracepoint = pm_arena_copy(&plan->arena, pending->event.stem,
							     strcspn(pending->event.stem, "/")));
	PM_TRY_ALLOC(out->name = final_name(plan, pending));
	return NULL;
}

static struct pm_error *plan_look_ahead(struct pm_plan *plan, struct pm_pending_event *pending)
{
	const struct pm_recorder_options *options = pending->options;
	PM_TRY(pm_pending_event_compute_branches(pending));
	plan->looks_ahead = true;
	plan->always_stops = options->always_stops;
	plan->limits_overhead =
		pm_attr_is_timer(&pending->attr) && !pending->frequency_hz && !pending->period;
	plan->burst_length =
		options->burst_length ? options->burst_length : PM_DEFAULT_BURST_LENGTH;
	return NULL;
}

static struct pm_error *plan_event(struct pm_plan *plan, struct pm_pending_event *pending,
				   bool is_dry_run, struct pm_planned_event *out)
{
	PM_TRY(name_event(plan, pending));
	PM_AUTO(pm_error) denial = pm_pending_event_leave_to_agents(pending);
	if (denial)
		PM_TRY_ALLOC(plan->perf_refusal =
				     pm_arena_string(&plan->arena, pm_error_message(denial)));
	enum pm_branch_source source;
	PM_TRY(choose_branch_source(plan, pending, &source));
	if (source == PM_BRANCHES_LOOK_AHEAD)
		PM_TRY(plan_look_ahead(plan, pending));
	int number = 0;
	PM_TRY(settle(plan, pending, source == PM_BRANCHES_HARDWARE, &number));
	PM_AUTO(pm_error) refusal = number ? pm_remedy_for_event(&pending->attr, 0, number) : NULL;
	if (refusal && !is_dry_run)
		return PM_MOVE(refusal);
	if (refusal)
		pm_notes_add(pending->notes, PM_NOTE_WARNING, "%s: %s", pending->event.stem,
			     pm_error_message(refusal));
	if (pending->is_computed)
		pm_pending_event_ask_for_branches(pending);
	return finish_event(plan, pending, out);
}

static struct pm_error *check_options(const struct pm_recorder_options *options)
{
	if (!options->command && pm_recorder_follows_command(options))
		return pm_error_new(PM_EUSAGE, "name what to record: -- COMMAND, -p PID or -a");
	if ((options->pid_count != 0) + options->has_user + options->is_system_wide > 1)
		return pm_error_new(PM_EUSAGE, "record processes, a user or the whole system");
	if (options->frequency_hz && options->period)
		return pm_error_new(PM_EUSAGE, "give a frequency (-F) or a period (-c), not both");
	if (options->branches && options->call_graph == PM_CALL_GRAPH_LBR)
		return pm_error_new(PM_EUSAGE,
				    "the hardware holds branches or a call stack, not both; "
				    "use -g with --branches");
	if (options->ring_pages & (options->ring_pages - 1))
		return pm_error_new(PM_EUSAGE, "the ring's pages (-m) must be a power of two");
	if (options->burst_length > PM_MAX_BURST_LENGTH ||
	    options->stack_dump_bytes > PM_MAX_STACK_DUMP_BYTES)
		return pm_error_new(PM_EUSAGE,
				    "a sample holds at most %d branches, or %d bytes of stack",
				    PM_MAX_BURST_LENGTH, PM_MAX_STACK_DUMP_BYTES);
	return NULL;
}

/** perf reads side records with any event's layout, so all must agree on the CPU field. */
static void share_cpu_field(struct pm_plan *plan)
{
	uint64_t field = 0;
	PM_VECTOR_EACH(event, &plan->events)
		field |= event->attr.sample_type & PERF_SAMPLE_CPU;
	PM_VECTOR_EACH(event, &plan->events)
		event->attr.sample_type |= field;
}

struct pm_error *pm_plan_init(struct pm_plan *plan, const struct pm_recorder_options *options,
			      bool is_dry_run)
{
	PM_TRY(check_options(options));
	const struct pm_recorder_event default_event = { .name = "cycles",
							 .cgroup = options->default_cgroup };
	const struct pm_recorder_event *requests =
		options->event_count ? options->events : &default_event;
	plan->starts_on_exec = pm_recorder_follows_command(options);
	plan->is_system_wide = options->is_system_wide;
	plan->cpus = options->cpus;
	PM_TRY(PM_VECTOR_RESIZE(&plan->events, PM_MAX(options->event_count, 1)));
	for (size_t i = 0; i < plan->events.count; i++) {
		struct pm_planned_event *event = &plan->events.items[i];
		struct pm_pending_event pending = { .options = options,
						    .request = &requests[i],
						    .notes = options->notes };
		PM_AUTO(pm_error) error = plan_event(plan, &pending, is_dry_run, event);
		if (error && !requests[i].is_optional)
			return pm_error_wrap(PM_MOVE(error), "cannot record %s",
					     options->event_count ? requests[i].name : "CPU time");
		if (error)
			PM_TRY_ALLOC(event->problem = pm_arena_string(&plan->arena,
								      pm_error_message(error)));
		else if (!plan->first)
			plan->first = event;
		if (requests[i].has_wait_stacks)
			plan->wait_stacks = event;
	}
	if (!plan->first)
		return pm_error_new(PM_ESYSTEM, "no event can be recorded: %s",
				    plan->events.items[0].problem);
	share_cpu_field(plan);
	return NULL;
}

void pm_plan_fini(struct pm_plan *plan)
{
	PM_VECTOR_EACH(event, &plan->events)
		pm_buffer_fini(&event->ids);
	PM_VECTOR_FINI(&plan->events);
	pm_arena_fini(&plan->arena);
}
