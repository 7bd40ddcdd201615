#include "record/plan.h"

#include "base/file.h"
#include "base/text.h"
#include "record/event_names.h"
#include "record/look_ahead/look_ahead.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>

#define UPROBE_TYPE_PATH "/sys/bus/event_source/devices/uprobe/type"

/* The registers that unwinding needs, in perf's numbering. */
#if defined(__x86_64__)
#define UNWIND_REGISTERS UINT64_C(0xff0fff)
#elif defined(__i386__)
#define UNWIND_REGISTERS UINT64_C(0xfff)
#elif defined(__aarch64__)
#define UNWIND_REGISTERS UINT64_C(0x1ffffffff)
#elif defined(__arm__)
#define UNWIND_REGISTERS UINT64_C(0xffff)
#elif defined(__riscv)
#define UNWIND_REGISTERS UINT64_C(0xffffffff)
#else
#define UNWIND_REGISTERS UINT64_C(0)
#endif

/** One event on its way into the plan. */
struct draft {
	const struct pm_recorder_options *options;
	const struct pm_recorder_event *request;
	struct perf_event_attr attr;
	const char *stem; /* the name without modifiers */
	const char *modifiers;
	enum pm_branch_source branches;
};

static bool is_hardware(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
	       attr->type == PERF_TYPE_RAW;
}

static bool is_refusal(int number)
{
	return number == EACCES || number == EPERM;
}

struct pm_error *pm_plan_explain(const struct perf_event_attr *attr, int number)
{
	long paranoid = pm_kernel_setting(PM_PARANOID_PATH, 2);
	if (is_refusal(number))
		return pm_error_new(PM_ESYSTEM,
				    "not permitted (kernel.perf_event_paranoid is %ld); "
				    "`perfmill doctor` shows how to unlock it",
				    paranoid);
	if (number == EMFILE)
		return pm_error_new(PM_ELIMIT,
				    "each thread needs a descriptor for each CPU and event, "
				    "and there are too few; raise `ulimit -n`");
	if (number == ENOSYS)
		return pm_error_new(PM_EUNSUPPORTED, "this kernel or sandbox has no perf events");
	if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
		return pm_error_new(PM_EUNSUPPORTED,
				    "this machine keeps no call stacks in hardware "
				    "for it; use --call-graph fp or dwarf");
	if (attr->branch_sample_type)
		return pm_error_new(PM_EUNSUPPORTED, "this machine records no branches in hardware "
						     "for it; use --branch-source look-ahead");
	if (is_hardware(attr))
		return pm_error_new(
			PM_EUNSUPPORTED,
			"this machine has no hardware counter for it; use -e cpu-clock");
	return pm_error_system(number, "the kernel refuses it");
}

/** 0 when the event can be opened on this process, else the error number. */
static int probe(const struct perf_event_attr *attr)
{
	PM_AUTO_CLOSE int fd = pm_kernel_open_event(attr, 0, -1);
	return fd < 0 ? errno : 0;
}

static struct pm_error *name_event(struct pm_plan *plan, struct draft *draft)
{
	const struct pm_recorder_event *request = draft->request;
	size_t stem_length = strlen(request->name);
	if (request->uprobe_path) {
		long type = pm_kernel_setting(UPROBE_TYPE_PATH, -1);
		if (type < 0)
			return pm_error_new(PM_EUNSUPPORTED, "this kernel has no uprobes");
		draft->attr.type = (uint32_t)type;
		draft->attr.config = (uint64_t)request->uprobe_semaphore_off << 32;
		draft->attr.config1 = (uintptr_t)request->uprobe_path;
		draft->attr.config2 = request->uprobe_file_off;
	} else {
		PM_TRY(pm_event_name_parse(request->name, &draft->attr, &stem_length));
	}
	PM_TRY_ALLOC(draft->stem = pm_arena_copy(&plan->arena, request->name, stem_length));
	draft->modifiers = request->name + stem_length + (request->name[stem_length] == ':');
	return NULL;
}

static void set_rate(struct draft *draft, uint64_t default_hz)
{
	const struct pm_recorder_options *options = draft->options;
	struct perf_event_attr *attr = &draft->attr;
	bool counts_hits = attr->type == PERF_TYPE_TRACEPOINT || draft->request->uprobe_path;
	attr->sample_period = draft->request->period ? draft->request->period : options->period;
	attr->freq = !attr->sample_period && !counts_hits;
	if (!attr->freq) {
		attr->sample_period = PM_MAX(attr->sample_period, 1);
		/* With a period field, the kernel samples every software event, whatever the
		 * period. */
		if (attr->sample_period > 1 && !is_hardware(attr) &&
		    (attr->type != PERF_TYPE_SOFTWARE || attr->config > PERF_COUNT_SW_TASK_CLOCK))
			attr->sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
		return;
	}
	attr->sample_freq = options->frequency_hz ? options->frequency_hz : default_hz;
	long highest = pm_kernel_setting(PM_MAX_SAMPLE_RATE_PATH, 0);
	if (highest > 0 && attr->sample_freq > (uint64_t)highest) {
		attr->sample_freq = (uint64_t)highest;
		pm_notes_add(options->notes, PM_NOTE_WARNING,
			     "sampling at %ld Hz, the most that kernel.perf_event_max_sample_rate "
			     "allows",
			     highest);
	}
}

static void set_fields(const struct pm_plan *plan, struct draft *draft)
{
	const struct pm_recorder_options *options = draft->options;
	struct perf_event_attr *attr = &draft->attr;
	attr->size = PM_RECORDED_ATTR_SIZE;
	attr->sample_type =
		PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD;
	if (options->event_count > 1)
		attr->sample_type |= PERF_SAMPLE_IDENTIFIER;
	if (attr->type == PERF_TYPE_TRACEPOINT)
		attr->sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_CPU;
	if (options->has_cpu_field || options->is_system_wide)
		attr->sample_type |= PERF_SAMPLE_CPU;
	attr->disabled = 1;
	attr->inherit = !options->is_system_wide;
	attr->enable_on_exec = plan->starts_on_exec;
	attr->sample_id_all = 1;
	attr->exclude_guest = is_hardware(attr); /* some PMUs can count in no other way */
	/* Jitdumps are on this clock, look-ahead can read it, and it can be tied to files' dates.
	 */
	attr->use_clockid = 1;
	attr->clockid = options->has_clock_id ? options->clock_id : CLOCK_MONOTONIC;
}

static struct pm_error *set_call_graph(struct draft *draft)
{
	const struct pm_recorder_options *options = draft->options;
	struct perf_event_attr *attr = &draft->attr;
	if (options->call_graph == PM_CALL_GRAPH_NONE || draft->request->has_no_stacks)
		return NULL;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->exclude_callchain_kernel = attr->exclude_kernel;
	if (options->call_graph == PM_CALL_GRAPH_LBR) {
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
					   PERF_SAMPLE_BRANCH_NO_FLAGS |
					   PERF_SAMPLE_BRANCH_NO_CYCLES;
	} else if (options->call_graph == PM_CALL_GRAPH_DWARF) {
		if (!UNWIND_REGISTERS)
			return pm_error_new(PM_EUNSUPPORTED,
					    "stack dumps are not supported on this "
					    "architecture; use --call-graph fp");
		uint32_t bytes = options->stack_dump_bytes;
		attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = UNWIND_REGISTERS;
		attr->sample_stack_user =
			bytes ? PM_ALIGN_UP(bytes, 8) : PM_DEFAULT_STACK_DUMP_BYTES;
		attr->exclude_callchain_user = 1;
	}
	return NULL;
}

static void keep_to_user_space(struct draft *draft)
{
	draft->attr.exclude_kernel = 1;
	draft->attr.exclude_hv = 1;
	/* Newer kernels take a call chain for a look at the kernel, unless this is set too. */
	draft->attr.exclude_callchain_kernel =
		(draft->attr.sample_type & PERF_SAMPLE_CALLCHAIN) != 0;
}

static void use_the_timer(struct draft *draft)
{
	draft->attr.type = PERF_TYPE_SOFTWARE;
	draft->attr.config = PERF_COUNT_SW_CPU_CLOCK;
	draft->attr.precise_ip = 0;
	draft->attr.exclude_guest = 0;
	draft->stem = "cpu-clock";
}

/** Gives up the kernel, then the PMU, as far as needed. Returns what probe() says in the end. */
static int fall_back(struct draft *draft)
{
	struct perf_event_attr *attr = &draft->attr;
	struct pm_notes *notes = draft->options->notes;
	int number = probe(attr);
	/* Kernel tracepoints and switches never happen in user space: the result would be empty. */
	bool happens_in_kernel = attr->type == PERF_TYPE_TRACEPOINT ||
				 (attr->type == PERF_TYPE_SOFTWARE &&
				  (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
				   attr->config == PERF_COUNT_SW_CPU_MIGRATIONS));
	if (is_refusal(number) && !attr->exclude_kernel && !attr->exclude_user &&
	    !happens_in_kernel) {
		keep_to_user_space(draft);
		number = probe(attr);
		pm_notes_add(notes, PM_NOTE_WARNING,
			     "recording user space only: the kernel takes root, CAP_PERFMON or "
			     "`sysctl kernel.perf_event_paranoid=1`");
	}
	if (number && !is_refusal(number) && attr->type == PERF_TYPE_HARDWARE &&
	    attr->config == PERF_COUNT_HW_CPU_CYCLES && !attr->branch_sample_type) {
		use_the_timer(draft);
		number = probe(attr);
		pm_notes_add(notes, draft->options->event_count ? PM_NOTE_WARNING : PM_NOTE_SUMMARY,
			     "this machine has no cycle counter (PMU), so the timer (cpu-clock) is "
			     "used");
	}
	return number;
}

static void ask_for_branches(struct perf_event_attr *attr)
{
	attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
	attr->branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
}

static bool hardware_has_branches(const struct draft *draft)
{
	struct draft trial = *draft;
	trial.attr.size = PM_RECORDED_ATTR_SIZE;
	trial.attr.disabled = 1;
	trial.attr.exclude_guest = 1;
	trial.attr.sample_period = PM_NS_PER_SECOND;
	keep_to_user_space(&trial);
	ask_for_branches(&trial.attr);
	return is_hardware(&trial.attr) && probe(&trial.attr) == 0;
}

static struct pm_error *choose_look_ahead(struct pm_plan *plan, struct draft *draft)
{
	const struct pm_recorder_options *options = draft->options;
	PM_TRY(pm_look_ahead_check_machine());
	if (options->call_graph == PM_CALL_GRAPH_DWARF)
		return pm_error_new(PM_EUSAGE, "computed branches come with frame-pointer stacks "
					       "only; use -g, not --call-graph dwarf");
	if (options->is_system_wide)
		return pm_error_new(PM_EUSAGE,
				    "computing branches stops threads, so it is not done "
				    "system-wide; give a command or -p PID");
	if (draft->attr.exclude_user || draft->attr.type == PERF_TYPE_TRACEPOINT ||
	    draft->request->uprobe_path)
		return pm_error_new(PM_EUSAGE,
				    "branches are computed in user space, from a timer or "
				    "a counter; use -e cpu-clock:u");
	if (!options->event_count)
		use_the_timer(draft);
	keep_to_user_space(draft);
	plan->looks_ahead = true;
	plan->always_stops = options->always_stops;
	bool is_timer = draft->attr.type == PERF_TYPE_SOFTWARE &&
			draft->attr.config <= PERF_COUNT_SW_TASK_CLOCK;
	plan->limits_overhead =
		is_timer && !options->frequency_hz && !options->period && !draft->request->period;
	plan->burst_length =
		options->burst_length ? options->burst_length : PM_DEFAULT_BURST_LENGTH;
	if (options->branches == PM_BRANCHES_AUTO)
		pm_notes_add(
			options->notes, PM_NOTE_SUMMARY,
			"no hardware records branches here, so they are computed by look-ahead");
	return NULL;
}

/** Tasks and mappings are reported once, with the first event. */
static void add_side_records(struct draft *draft)
{
	struct perf_event_attr *attr = &draft->attr;
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;
	/* Unwinders want the mappings that hold unwind tables and stacks too. */
	attr->mmap_data = draft->options->call_graph == PM_CALL_GRAPH_DWARF;
	attr->context_switch = draft->options->has_switch_events;
	struct perf_event_attr trial = { .size = PM_RECORDED_ATTR_SIZE,
					 .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_DUMMY,
					 .disabled = 1,
					 .exclude_kernel = 1,
					 .build_id = 1 };
	attr->build_id = probe(&trial) == 0; /* since Linux 5.12 */
}

static const char *final_name(struct pm_plan *plan, const struct draft *draft)
{
	if (draft->request->label)
		return draft->request->label;
	const struct perf_event_attr *attr = &draft->attr;
	const char *space = attr->exclude_kernel ? "u" : attr->exclude_user ? "k" : "";
	return pm_arena_printf(&plan->arena, "%s%s%s%.*s", draft->stem,
			       *space || attr->precise_ip ? ":" : "", space, (int)attr->precise_ip,
			       "ppp");
}

static struct pm_error *plan_event(struct pm_plan *plan, struct draft *draft, bool is_dry_run,
				   struct pm_planned_event *out)
{
	PM_TRY(name_event(plan, draft));
	enum pm_branch_source source = plan->first ? PM_BRANCHES_NONE : draft->options->branches;
	if (source == PM_BRANCHES_AUTO)
		source = hardware_has_branches(draft) ? PM_BRANCHES_HARDWARE :
							PM_BRANCHES_LOOK_AHEAD;
	bool is_computed = source == PM_BRANCHES_LOOK_AHEAD;
	if (is_computed)
		PM_TRY(choose_look_ahead(plan, draft));
	set_fields(plan, draft);
	set_rate(draft, is_computed ? PM_DEFAULT_BURST_FREQUENCY_HZ : PM_DEFAULT_FREQUENCY_HZ);
	PM_TRY(set_call_graph(draft));
	if (source == PM_BRANCHES_HARDWARE)
		ask_for_branches(&draft->attr);
	if (!plan->first)
		add_side_records(draft);
	int number = fall_back(draft);
	PM_AUTO(pm_error) refusal = number ? pm_plan_explain(&draft->attr, number) : NULL;
	if (refusal && !is_dry_run)
		return PM_MOVE(refusal);
	if (refusal)
		pm_notes_add(draft->options->notes, PM_NOTE_WARNING, "%s: %s", draft->stem,
			     pm_error_message(refusal));
	if (is_computed) {
		ask_for_branches(&draft->attr);
		draft->attr.branch_sample_type |=
			PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_TYPE_SAVE;
		draft->attr.sample_type |= PERF_SAMPLE_PERIOD;
	}
	out->attr = draft->attr;
	out->joins_group = draft->request->joins_group;
	out->tracepoint = draft->attr.type == PERF_TYPE_TRACEPOINT ? draft->stem : NULL;
	PM_TRY_ALLOC(out->name = final_name(plan, draft));
	return NULL;
}

static struct pm_error *check_options(const struct pm_recorder_options *options)
{
	if (!options->command && !options->pid_count && !options->is_system_wide)
		return pm_error_new(PM_EUSAGE, "name what to record: -- COMMAND, -p PID or -a");
	if (options->pid_count && options->is_system_wide)
		return pm_error_new(PM_EUSAGE, "-a records every process; leave out -p");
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
	static const struct pm_recorder_event default_event = { .name = "cycles" };
	const struct pm_recorder_event *requests =
		options->event_count ? options->events : &default_event;
	plan->starts_on_exec = !options->pid_count && !options->is_system_wide;
	PM_TRY(PM_VECTOR_RESIZE(&plan->events, PM_MAX(options->event_count, 1)));
	for (size_t i = 0; i < plan->events.count; i++) {
		struct pm_planned_event *event = &plan->events.items[i];
		struct draft draft = { .options = options, .request = &requests[i] };
		PM_AUTO(pm_error) error = plan_event(plan, &draft, is_dry_run, event);
		if (error && !requests[i].is_optional)
			return pm_error_wrap(PM_MOVE(error), "cannot record %s",
					     options->event_count ? requests[i].name : "CPU time");
		if (error)
			PM_TRY_ALLOC(event->problem = pm_arena_string(&plan->arena,
								      pm_error_message(error)));
		else if (!plan->first)
			plan->first = event;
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

static void describe_attr(const struct perf_event_attr *attr, struct pm_buffer *out)
{
	const struct {
		const char *name;
		uint64_t value;
		bool is_mask;
	} fields[] = {
		{ "type", attr->type },
		{ "config", attr->config, true },
		{ attr->freq ? "sample_freq" : "sample_period", attr->sample_period },
		{ "sample_type", attr->sample_type, true },
		{ "branch_sample_type", attr->branch_sample_type, true },
		{ "sample_stack_user", attr->sample_stack_user },
		{ "exclude_user", attr->exclude_user },
		{ "exclude_kernel", attr->exclude_kernel },
		{ "exclude_guest", attr->exclude_guest },
		{ "precise_ip", attr->precise_ip },
		{ "inherit", attr->inherit },
		{ "enable_on_exec", attr->enable_on_exec },
		{ "mmap", attr->mmap },
		{ "context_switch", attr->context_switch },
	};
	for (size_t i = 0; i < PM_COUNTOF(fields); i++)
		pm_buffer_printf(out, fields[i].is_mask ? " %s=0x%" PRIx64 : " %s=%" PRIu64,
				 fields[i].name, fields[i].value);
}

void pm_plan_describe(const struct pm_plan *plan, const struct pm_recorder_options *options,
		      struct pm_buffer *out)
{
	PM_VECTOR_EACH(event, &plan->events) {
		if (event->problem)
			continue;
		pm_text_put_printable(out, event->name);
		pm_buffer_printf(out, " pid=%s",
				 options->is_system_wide ? "-1" :
				 plan->starts_on_exec	 ? "command" :
							   "");
		for (size_t i = 0; i < options->pid_count; i++)
			pm_buffer_printf(out, "%s%d", i ? "," : "", options->pids[i]);
		pm_buffer_text(out, " cpu=each");
		describe_attr(&event->attr, out);
		if (event->joins_group)
			pm_buffer_text(out, " joins_group=1");
		if (event == plan->first && plan->looks_ahead)
			pm_buffer_printf(out, " look_ahead=%u", plan->burst_length);
		pm_buffer_char(out, '\n');
	}
}
