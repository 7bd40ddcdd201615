#include "record/events/pending_event.h"

#include "base/text.h"
#include "record/events/remedies.h"
#include "record/events/vendor_events.h"

#include <errno.h>
#include <inttypes.h>

/* The taken branches between samples that come about a thousand times a second. */
#define TAKEN_BRANCHES_PERIOD 500009
#define COMPUTED_KINDS                                                                          \
	(PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN | \
	 PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_COND | PERF_SAMPLE_BRANCH_IND_JUMP |  \
	 PERF_SAMPLE_BRANCH_CALL)
#define HARDWARE_KINDS \
	(PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_ABORT_TX | PERF_SAMPLE_BRANCH_IN_TX)

struct trial {
	struct perf_event_attr attr;
	int cpu; /* one of the PMU's, or -1 */
	bool may_count_guests;
	bool may_need_whole_cpu;
};

static int try_as_it_is(const struct trial *trial)
{
	int number = pm_kernel_try_event(&trial->attr, 0, trial->cpu);
	/* Some PMUs follow no thread, as AMD's IBS before Linux 6.2. */
	if (number == EINVAL && trial->may_need_whole_cpu)
		number = pm_kernel_try_event(&trial->attr, -1, PM_MAX(trial->cpu, 0));
	return number;
}

/** Some PMUs count only without guests, and others, as IBS, cannot tell them from the host. */
static int try_with_guests_too(struct trial *trial)
{
	int number = try_as_it_is(trial);
	if (!number || !trial->may_count_guests || !trial->attr.exclude_guest)
		return number;
	trial->attr.exclude_guest = 0;
	int second_number = try_as_it_is(trial);
	trial->attr.exclude_guest = second_number != 0;
	return second_number && !pm_kernel_is_refusal(second_number) ? number : second_number;
}

static int try_each_precision(struct trial *trial)
{
	for (;; trial->attr.precise_ip--) {
		int number = try_with_guests_too(trial);
		if (!number || pm_kernel_is_refusal(number) || !trial->attr.precise_ip)
			return number;
	}
}

static int first_cpu(const struct pm_encoding *encoding)
{
	const char *digits = encoding->cpus;
	uint64_t cpu;
	return digits && pm_text_scan_u64(&digits, 10, &cpu) ? (int)cpu : -1;
}

/**
 * Tries the event, switched off, on each type of core. If need be it lowers the precision, counts
 * guests too, and leaves out the cores that cannot count it. Returns 0, or else the error number
 * and changes nothing.
 */
static int negotiate(struct pm_pending_event *pending)
{
	struct perf_event_attr *attr = &pending->attr;
	struct pm_named_event *event = &pending->event;
	struct trial agreed = { .attr = *attr,
				.may_count_guests = !event->chooses_guest,
				.may_need_whole_cpu =
					pending->options->is_system_wide && event->is_hardware };
	struct pm_encodings taken = { 0 };
	int number = ENOENT;
	for (size_t i = 0; i < event->encodings.count; i++) {
		const struct pm_encoding *encoding = &event->encodings.items[i];
		struct trial trial = agreed;
		trial.cpu = first_cpu(encoding);
		pm_encoding_apply(encoding, &trial.attr);
		number = try_each_precision(&trial);
		if (pm_kernel_is_refusal(number))
			return number;
		if (!number) {
			agreed = trial;
			taken.items[taken.count++] = *encoding;
		}
	}
	if (!taken.count)
		return number;
	event->misses_cores |= taken.count < event->encodings.count;
	event->encodings = taken;
	*attr = agreed.attr;
	pm_encoding_apply(&taken.items[0], attr);
	return 0;
}

static bool is_unsupported(int number)
{
	return number && !pm_kernel_is_refusal(number) && number != EMFILE && number != ENOSYS;
}

static void keep_to_user_space(struct pm_pending_event *pending)
{
	pending->attr.exclude_kernel = 1;
	pending->attr.exclude_hv = 1;
	/* Newer kernels take a call chain for a look at the kernel, unless this is set too. */
	pending->attr.exclude_callchain_kernel =
		(pending->attr.sample_type & PERF_SAMPLE_CALLCHAIN) != 0;
}

static void use_the_timer(struct pm_pending_event *pending)
{
	const struct pm_encoding timer = { .type = PERF_TYPE_SOFTWARE,
					   .config = { PERF_COUNT_SW_CPU_CLOCK } };
	pending->event =
		(struct pm_named_event){ .encodings = { { timer }, 1 }, .stem = "cpu-clock" };
	pm_encoding_apply(&timer, &pending->attr);
	pending->attr.precise_ip = 0;
	pending->attr.exclude_guest = 0;
}

/** An agent measures CPU time in the processes that it is in, and nothing else. */
static bool agents_would_do(const struct pm_pending_event *pending)
{
	const struct pm_recorder_options *options = pending->options;
	const struct perf_event_attr *attr = &pending->attr;
	PM_AUTO(pm_error) no_agent = pm_remedy_for_look_ahead();
	bool stands_for_time =
		pm_attr_is_timer(attr) || (options->branches && pending->event.counts_branches) ||
		(attr->type == PERF_TYPE_HARDWARE && attr->config == PERF_COUNT_HW_CPU_CYCLES);
	return stands_for_time && !no_agent && !attr->exclude_user && !options->needs_perf_events &&
	       !options->avoids_agent && options->event_count <= 1 && !options->is_system_wide &&
	       !options->has_switch_events && !options->has_data_addresses &&
	       options->call_graph != PM_CALL_GRAPH_LBR &&
	       options->branches != PM_BRANCHES_HARDWARE;
}

struct pm_error *pm_pending_event_leave_to_agents(struct pm_pending_event *pending)
{
	const struct perf_event_attr idle = pm_kernel_idle_event();
	int number = agents_would_do(pending) ? pm_kernel_try_event(&idle, 0, -1) : 0;
	if (!pm_kernel_is_refusal(number) && number != ENOSYS)
		return NULL;
	if (pending->event.counts_branches)
		pending->period = 0;
	use_the_timer(pending);
	pending->is_left_to_agents = true;
	return pm_remedy_for_event(&idle, 0, number);
}

void pm_pending_event_ask_for_branches(struct pm_pending_event *pending)
{
	uint64_t filter = pending->options->branch_filter;
	if (!(filter & (COMPUTED_KINDS | HARDWARE_KINDS)))
		filter |= PERF_SAMPLE_BRANCH_ANY;
	pending->attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
	pending->attr.branch_sample_type = filter;
	if (!pending->is_computed)
		return;
	pending->attr.sample_type |= PERF_SAMPLE_PERIOD;
	pending->attr.branch_sample_type =
		(filter & COMPUTED_KINDS) | PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_TYPE_SAVE;
}

static struct pm_error *check_look_ahead(const struct pm_pending_event *pending)
{
	const struct pm_recorder_options *options = pending->options;
	uint64_t spaces = options->branch_filter & PERF_SAMPLE_BRANCH_PLM_ALL;
	PM_TRY(pm_remedy_for_look_ahead());
	if (pending->attr.exclude_user || (spaces && !(spaces & PERF_SAMPLE_BRANCH_USER)))
		return pm_error_new(PM_EUSAGE,
				    "the kernel's branches cannot be computed; record them on a "
				    "machine with LBR or BRBE, or leave out the branches");
	if (options->call_graph == PM_CALL_GRAPH_DWARF)
		return pm_error_new(PM_EUSAGE, "computed branches come with frame-pointer stacks "
					       "only; use -g, not --call-graph dwarf");
	if (options->is_system_wide)
		return pm_error_new(PM_EUSAGE,
				    "computing branches stops threads, so it is not done "
				    "system-wide; give a command or -p PID");
	if (options->branch_filter & HARDWARE_KINDS)
		return pm_error_new(PM_EUSAGE, "-j stack, in_tx and abort_tx cannot be computed; "
					       "use -g, or -j any");
	if (pending->attr.type == PERF_TYPE_TRACEPOINT || pending->request->uprobe_path)
		return pm_error_new(PM_EUSAGE,
				    "branches are computed in user space, from a timer or "
				    "a counter; use -e cpu-clock:u");
	return NULL;
}

static void tick_by_timer_if_need_be(struct pm_pending_event *pending)
{
	struct pm_pending_event trial = *pending;
	trial.attr.size = PM_RECORDED_ATTR_SIZE;
	trial.attr.disabled = 1;
	trial.attr.freq = 0;
	trial.attr.sample_period = TAKEN_BRANCHES_PERIOD;
	if (!is_unsupported(negotiate(&trial)))
		return;
	pm_notes_add(pending->notes, PM_NOTE_SUMMARY,
		     "this machine has no counter for %s, so the timer (cpu-clock) starts each "
		     "sample%s",
		     pending->event.stem,
		     pending->period ? ", at its own rate: the period counts branches" : "");
	use_the_timer(pending);
	pending->period = 0;
}

struct pm_error *pm_pending_event_compute_branches(struct pm_pending_event *pending)
{
	const struct pm_recorder_options *options = pending->options;
	bool is_fallback = options->branches == PM_BRANCHES_AUTO;
	struct pm_error *error = check_look_ahead(pending);
	if (error)
		return is_fallback ? pm_error_wrap(error, "no hardware records its branches here") :
				     error;
	keep_to_user_space(pending);
	pending->attr.precise_ip = 0;
	if (!options->event_count)
		use_the_timer(pending);
	else if (pending->event.counts_branches)
		tick_by_timer_if_need_be(pending);
	pending->is_computed = true;
	if (is_fallback)
		pm_notes_add(pending->notes, PM_NOTE_SUMMARY,
			     "no hardware records branches here%s, so they are computed by "
			     "look-ahead",
			     pending->event.is_hardware ? " with this event" : "");
	return NULL;
}

/** Kernel tracepoints and switches never happen in user space: the result would be empty. */
static bool happens_in_user_space(const struct perf_event_attr *attr)
{
	return !attr->exclude_user && attr->type != PERF_TYPE_TRACEPOINT &&
	       (attr->type != PERF_TYPE_SOFTWARE ||
		(attr->config != PERF_COUNT_SW_CONTEXT_SWITCHES &&
		 attr->config != PERF_COUNT_SW_CPU_MIGRATIONS));
}

static int give_up_the_kernel(struct pm_pending_event *pending)
{
	PM_AUTO(pm_error) ways = pm_remedy_for_paranoia(PM_ALLOWS_KERNEL);
	keep_to_user_space(pending);
	int number = negotiate(pending);
	if (!pm_kernel_is_refusal(number))
		pm_notes_add(pending->notes, PM_NOTE_WARNING,
			     "recording user space only; for the kernel too, %s",
			     pm_error_message(ways));
	return number;
}

/** The branch sampling (BRS) of AMD's Zen 3 takes one event, and only with a fixed period. */
static struct pm_error *try_branch_sampling(struct pm_pending_event *pending,
					    struct pm_arena *arena, int *number)
{
	struct pm_pending_event trial = *pending;
	struct perf_event_attr unused = { 0 };
	if (!pending->options->event_count)
		PM_TRY(pm_event_name_parse(PM_TAKEN_BRANCHES, arena, &unused, &trial.event));
	if (trial.attr.freq)
		trial.attr.sample_period = (uint64_t)TAKEN_BRANCHES_PERIOD *
						   PM_DEFAULT_FREQUENCY_HZ /
						   trial.attr.sample_freq |
					   1;
	trial.attr.freq = 0;
	if (!trial.event.counts_branches || negotiate(&trial))
		return NULL;
	if (!pending->options->event_count)
		trial.event.stem = "branch-brs";
	pm_notes_add(pending->notes, PM_NOTE_SUMMARY,
		     "sampling once in %" PRIu64 " taken branches: this processor records branches "
		     "at no other event and no frequency",
		     (uint64_t)trial.attr.sample_period);
	*pending = trial;
	*number = 0;
	return NULL;
}

static int give_up_the_pmu(struct pm_pending_event *pending, int number)
{
	enum pm_note_level level =
		pending->options->event_count ? PM_NOTE_WARNING : PM_NOTE_SUMMARY;
	if (number == ENOENT || number == ENODEV || number == ENXIO)
		pm_notes_add(pending->notes, level,
			     "this machine has no cycle counter (PMU), so the timer (cpu-clock) is "
			     "used");
	else
		pm_notes_add(pending->notes, level,
			     "the cycle counter cannot be sampled in this way (%s), so the timer "
			     "(cpu-clock) is used",
			     strerror(number));
	use_the_timer(pending);
	return negotiate(pending);
}

static void note_concessions(const struct pm_pending_event *pending, unsigned wanted_precision)
{
	const struct pm_named_event *event = &pending->event;
	if (event->is_hardware && !event->takes_any_precision &&
	    pending->attr.precise_ip < wanted_precision)
		pm_notes_add(pending->notes, PM_NOTE_WARNING,
			     "%s has precision %u, not %u: this processor has no more for it",
			     event->stem, (unsigned)pending->attr.precise_ip, wanted_precision);
	for (size_t i = 0; event->misses_cores && !event->names_pmu && i < event->encodings.count;
	     i++)
		pm_notes_add(pending->notes, PM_NOTE_WARNING,
			     "%s is counted on CPUs %s, but not on every type of core; keep the "
			     "target there with `taskset -c %s`",
			     event->stem, event->encodings.items[i].cpus,
			     event->encodings.items[i].cpus);
}

struct pm_error *pm_pending_event_fall_back(struct pm_pending_event *pending,
					    struct pm_arena *arena, int *out_number)
{
	struct perf_event_attr *attr = &pending->attr;
	unsigned wanted_precision = attr->precise_ip;
	int number = pending->is_left_to_agents ? 0 : negotiate(pending);
	/* The recorder adds samples of its own to the event for the stacks of waits. */
	bool is_of_use = happens_in_user_space(attr) || pending->request->has_wait_stacks;
	if (pm_kernel_is_refusal(number) && !attr->exclude_kernel && is_of_use)
		number = give_up_the_kernel(pending);
	if (is_unsupported(number) && (attr->branch_sample_type & PERF_SAMPLE_BRANCH_ANY))
		PM_TRY(try_branch_sampling(pending, arena, &number));
	if (is_unsupported(number) && attr->type == PERF_TYPE_HARDWARE &&
	    attr->config == PERF_COUNT_HW_CPU_CYCLES && !attr->branch_sample_type)
		number = give_up_the_pmu(pending, number);
	if (!number)
		note_concessions(pending, wanted_precision);
	*out_number = number;
	return NULL;
}
