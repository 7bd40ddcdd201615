#include "trace/sampler.h"

#include "arch/stack_effect.h"
#include "perfdata/encode.h"
#include "trace/operations.h"

#define MAX_INSTRUCTION_BYTES 15
#define MAX_SAMPLES_PER_CALL 64

static const struct pm_itrace *itrace_of(const struct pm_sampler *sampler)
{
	return &sampler->samples.source->itrace;
}

struct pm_error *pm_sampler_init(struct pm_sampler *sampler, struct pm_header *header)
{
	const struct pm_trace_source *source = sampler->samples.source;
	const struct pm_itrace *itrace = &source->itrace;
	sampler->finder.code.source = source;
	bool is_periodic = itrace->kinds & (PM_ITRACE_INSTRUCTIONS | PM_ITRACE_DURATIONS);
	if (is_periodic && itrace->unit != PM_UNIT_INSTRUCTIONS) {
		if (!source->has_clock || source->setup.kind == PM_TRACE_SPE)
			return pm_error_new(PM_EEMPTY,
					    "this %s trace cannot be sampled by time; give the "
					    "period in instructions, as in --itrace=i1000i",
					    source->setup.name);
		const struct pm_time_conversion rate = { source->setup.clock.shift,
							 source->setup.clock.multiplier };
		sampler->period_ns = itrace->unit == PM_UNIT_NS ?
					     itrace->period :
					     PM_MAX(pm_time_from_ticks(&rate, itrace->period), 1);
	}
	return pm_trace_samples_init(&sampler->samples, header);
}

static void free_calls(struct pm_calls *calls)
{
	if (calls)
		pm_calls_fini(calls);
	free(calls);
}

void pm_sampler_fini(struct pm_sampler *sampler)
{
	PM_MAP_EACH(entry, &sampler->threads)
		free_calls(entry->pointer);
	pm_map_fini(&sampler->threads);
	pm_packer_fini(&sampler->chain);
	pm_packer_fini(&sampler->branches);
	pm_function_finder_fini(&sampler->finder);
	pm_gap_tally_fini(&sampler->gaps);
	pm_trace_samples_fini(&sampler->samples);
}

bool pm_sampler_exit(struct pm_sampler *sampler, int32_t tid)
{
	uint64_t *slot = &sampler->exited[sampler->exit_count++ % PM_REMEMBERED_TRACED_EXITS];
	struct pm_calls *oldest = *slot ? pm_map_pointer(&sampler->threads, *slot) : NULL;
	if (oldest)
		pm_map_remove(&sampler->threads, *slot);
	free_calls(oldest);
	*slot = (uint32_t)tid;
	return oldest;
}

static struct pm_error *find_calls(struct pm_sampler *sampler, struct pm_lane *lane)
{
	const struct pm_traced_thread *thread = &lane->context.thread;
	/* Each CPU has an idle thread of its own, and they all have the id 0. */
	uint32_t id = thread->tid > 0 ? (uint32_t)thread->tid : ~(uint32_t)(thread->cpu + 1);
	struct pm_map_entry *entry =
		pm_map_entry(&sampler->threads, (uint64_t)lane->context.machine_pid << 32 | id);
	PM_TRY_ALLOC(entry);
	bool is_new = !entry->pointer;
	PM_TRY_ALLOC(!is_new || (entry->pointer = calloc(1, sizeof(struct pm_calls))));
	struct pm_calls *calls = lane->calls = entry->pointer;
	if (is_new || calls->life != thread->life) {
		pm_calls_break(calls, false);
		calls->life = thread->life;
		calls->is_cut = sampler->samples.source->setup.is_snapshot;
	}
	if (calls->losses != sampler->losses && lane->context.thread.cpu >= 0) {
		calls->is_doubted = true;
		calls->branch_count = 0;
	}
	calls->losses = sampler->losses;
	return NULL;
}

struct pm_error *pm_sampler_fork(struct pm_sampler *sampler, const struct pm_task_record *fork,
				 uint64_t moment)
{
	const struct pm_trace_source *source = sampler->samples.source;
	const struct pm_calls *parent =
		pm_map_pointer(&sampler->threads, (uint32_t)fork->parent_tid);
	/* Without a clock, the parent's steps up to the fork are still to come. */
	if (!parent || !source->has_clock || fork->pid != fork->tid || fork->tid <= 0 ||
	    fork->tid == fork->parent_tid)
		return NULL;
	struct pm_lane child = { .context.thread = { .tid = fork->tid, .cpu = -1 } };
	pm_history_describe(&source->history, moment, &child.context);
	PM_TRY(find_calls(sampler, &child));
	return pm_calls_inherit(child.calls, parent, source->request.origin->architecture);
}

static struct pm_error *add_with_stacks(struct pm_sampler *sampler, struct pm_lane *lane,
					enum pm_made_event event, uint64_t moment,
					struct pm_sample *sample)
{
	const struct pm_itrace *itrace = itrace_of(sampler);
	sampler->chain.bytes.size = sampler->branches.bytes.size = 0;
	if (itrace->chain_depth)
		pm_calls_put_chain(lane->calls, sample->ip, itrace->chain_depth,
				   sampler->samples.source->request.origin->architecture,
				   &sampler->chain);
	if (itrace->branch_depth && lane->calls)
		pm_calls_put_branches(lane->calls, itrace->branch_depth, &sampler->branches);
	PM_TRY(pm_buffer_check(&sampler->chain.bytes));
	PM_TRY(pm_buffer_check(&sampler->branches.bytes));
	sample->callchain = pm_packer_words(&sampler->chain);
	sample->branches = pm_packer_words(&sampler->branches);
	return pm_trace_samples_add(&sampler->samples, event, &lane->context.thread, moment, 0,
				    sample);
}

static uint64_t skip_instructions(struct pm_sampler *sampler,
				  const struct pm_trace_context *context, uint64_t vaddr,
				  uint32_t count)
{
	if (context->isa == PM_ISA_ARM)
		return vaddr + 4 * (uint64_t)count;
	for (; count; count--) {
		uint8_t code[MAX_INSTRUCTION_BYTES] = { 0 };
		size_t size =
			pm_code_read(&sampler->finder.code, context, vaddr, code, sizeof(code));
		if (context->isa == PM_ISA_THUMB)
			vaddr += code[1] >= 0xe8 ? 4 : 2;
		else
			vaddr += pm_transfer_of(context->isa == PM_ISA_X86_64 ? PM_ARCH_X86_64 :
										PM_ARCH_I386,
						code, size, vaddr)
					 .size;
	}
	return vaddr;
}

/** The instructions from the last sample to the next. On average they are the period. */
static inline uint64_t interval_of(const struct pm_lane *lane, uint64_t period)
{
	return period + lane->last_lead - lane->next_lead;
}

static void choose_lead(const struct pm_itrace *itrace, struct pm_lane *lane)
{
	lane->last_lead = lane->next_lead;
	if (itrace->has_jitter)
		lane->next_lead = pm_hash_u64(++lane->sample_count) % itrace->period;
}

/** Samples every so many instructions. It may stop in the middle of @run. */
static struct pm_error *sample_by_count(struct pm_sampler *sampler, struct pm_lane *lane,
					const struct pm_step *run)
{
	uint64_t period = itrace_of(sampler)->period;
	uint32_t done = lane->instructions_done;
	for (unsigned made = 0;
	     interval_of(lane, period) - lane->unsampled <= run->instructions - done; made++) {
		if (made == MAX_SAMPLES_PER_CALL) {
			lane->instructions_done = done;
			return NULL;
		}
		uint32_t more = (uint32_t)(interval_of(lane, period) - lane->unsampled);
		uint64_t vaddr =
			done ? skip_instructions(sampler, &lane->context, lane->last_vaddr, more) :
			       skip_instructions(sampler, &lane->context, run->start_vaddr,
						 more - 1);
		done += more;
		lane->unsampled = 0;
		lane->last_vaddr = vaddr;
		choose_lead(itrace_of(sampler), lane);
		PM_TRY(add_with_stacks(sampler, lane, PM_MADE_INSTRUCTIONS, run->moment,
				       &(struct pm_sample){ .ip = vaddr, .period = period }));
	}
	lane->unsampled += run->instructions - done;
	lane->instructions_done = 0;
	return NULL;
}

/** As in perf, the sample still weighs the instructions since the last one. */
static struct pm_error *sample_by_time(struct pm_sampler *sampler, struct pm_lane *lane,
				       const struct pm_step *run)
{
	lane->unsampled += run->instructions;
	if (!run->instructions ||
	    run->moment / sampler->period_ns == lane->sampled_at / sampler->period_ns)
		return NULL;
	struct pm_sample sample = { .ip = run->from_vaddr, .period = lane->unsampled };
	lane->unsampled = 0;
	lane->sampled_at = run->moment;
	return add_with_stacks(sampler, lane, PM_MADE_INSTRUCTIONS, run->moment, &sample);
}

/** The time since the last slice goes to the code that ran when the clock was seen to move. */
static struct pm_error *slice_time(struct pm_sampler *sampler, struct pm_lane *lane,
				   const struct pm_step *run)
{
	uint64_t start = lane->sampled_at;
	if (!run->from_vaddr || !start || run->moment < start) {
		lane->sampled_at = run->moment;
		return NULL;
	}
	uint64_t least = run->branch_kind & PM_KIND_END ? 1 : sampler->period_ns;
	if (run->moment - start < least)
		return NULL;
	lane->sampled_at = run->moment;
	return add_with_stacks(
		sampler, lane, PM_MADE_DURATIONS, start,
		&(struct pm_sample){ .ip = run->from_vaddr, .period = run->moment - start });
}

static bool wants_branch(unsigned kinds, unsigned branch_kind)
{
	unsigned wanted =
		(kinds & PM_ITRACE_CALLS ? PM_KIND_CALL | PM_KIND_ASYNC | PM_KIND_END : 0) |
		(kinds & PM_ITRACE_RETURNS ? PM_KIND_RETURN | PM_KIND_BEGIN : 0);
	return branch_kind & (wanted ? wanted : kinds & PM_ITRACE_BRANCHES ? PM_KIND_BRANCH : 0);
}

static struct pm_error *take_run(struct pm_sampler *sampler, struct pm_lane *lane,
				 const struct pm_step *run)
{
	const struct pm_itrace *itrace = itrace_of(sampler);
	if (PM_UNLIKELY(!lane->calls))
		PM_TRY(find_calls(sampler, lane));
	if (itrace->kinds & PM_ITRACE_DURATIONS)
		PM_TRY(slice_time(sampler, lane, run));
	else if (itrace->kinds & PM_ITRACE_INSTRUCTIONS)
		PM_TRY(sampler->period_ns ? sample_by_time(sampler, lane, run) :
					    sample_by_count(sampler, lane, run));
	if (PM_UNLIKELY(lane->instructions_done))
		return NULL;
	if (wants_branch(itrace->kinds, run->branch_kind))
		PM_TRY(pm_trace_samples_add(&sampler->samples, PM_MADE_BRANCHES,
					    &lane->context.thread, run->moment, run->branch_kind,
					    &(struct pm_sample){ .ip = run->from_vaddr,
								 .data_vaddr = run->to_vaddr,
								 .period = 1 }));
	if (itrace->branch_depth && run->branch_kind)
		PM_TRY(pm_calls_remember(lane->calls, run, itrace->branch_depth));
	if (!itrace->chain_depth || !(run->branch_kind & ~(PM_KIND_BRANCH | PM_KIND_CONDITIONAL)))
		return NULL;
	/* Another thread may go on now, even at the very address at which the last one stopped. */
	if (lane->context.is_thread_doubted && (run->branch_kind & PM_KIND_BEGIN))
		pm_calls_break(lane->calls, false);
	sampler->finder.context = &lane->context;
	return pm_calls_follow(lane->calls, run, &sampler->finder);
}

static struct pm_error *take_address(struct pm_sampler *sampler, struct pm_lane *lane,
				     const struct pm_step *step)
{
	if (!sampler->samples.events[PM_MADE_INSTRUCTIONS])
		return NULL;
	return add_with_stacks(sampler, lane, PM_MADE_INSTRUCTIONS, step->moment,
			       &(struct pm_sample){ .ip = step->from_vaddr, .period = 1 });
}

static struct pm_error *take_gap(struct pm_sampler *sampler, struct pm_lane *lane,
				 const struct pm_step *gap)
{
	const struct pm_itrace *itrace = itrace_of(sampler);
	const struct pm_trace_source *source = sampler->samples.source;
	bool is_in_missing_code = gap->index == PM_GAP_NO_CODE || gap->index == PM_GAP_NO_CALL;
	if (!lane->calls)
		PM_TRY(find_calls(sampler, lane));
	pm_calls_break(lane->calls, is_in_missing_code);
	lane->sampled_at = 0;
	sampler->losses += !is_in_missing_code;
	PM_TRY(pm_gap_tally_add(&sampler->gaps, gap, &lane->context,
				source->request.origin->architecture));
	bool is_hidden = (gap->index == PM_GAP_OVERFLOW && itrace->hides_overflows) ||
			 (gap->index == PM_GAP_LOST_DATA && itrace->hides_losses);
	if (!(itrace->kinds & PM_ITRACE_ERRORS) || is_hidden)
		return NULL;
	return pm_trace_samples_add_error(&sampler->samples, &lane->context.thread, gap);
}

static struct pm_error *take_counts(struct pm_sampler *sampler, struct pm_lane *lane,
				    const struct pm_piece *piece, const struct pm_step *step)
{
	const struct pm_traced_count *counts = piece->counts.items + step->first_count;
	struct pm_sample sample = {
		.ip = counts->from_vaddr ? counts->from_vaddr : counts->to_vaddr,
		.period = 1,
		.raw = { (const uint8_t *)counts, step->instructions * sizeof(*counts) },
	};
	return pm_trace_samples_add(&sampler->samples, PM_MADE_COUNTS, &lane->context.thread,
				    step->moment, 0, &sample);
}

struct pm_error *pm_sampler_take(struct pm_sampler *sampler, struct pm_lane *lane,
				 const struct pm_piece *piece, const struct pm_step *step)
{
	if (PM_LIKELY(step->kind == PM_STEP_RUN))
		return take_run(sampler, lane, step);
	switch (step->kind) {
	case PM_STEP_CONTEXT:
		lane->context = piece->contexts.items[step->index];
		lane->calls = NULL;
		sampler->gaps.doubts_threads |= lane->context.is_thread_doubted;
		return NULL;
	case PM_STEP_ADDRESS:
		return take_address(sampler, lane, step);
	case PM_STEP_GAP:
		return take_gap(sampler, lane, step);
	case PM_STEP_COUNTS:
		return take_counts(sampler, lane, piece, step);
	default:
		return pm_operation_sample(&sampler->samples, &piece->operations.items[step->index],
					   &lane->context.thread, step->moment, &lane->unsampled);
	}
}
