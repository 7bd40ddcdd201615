#include "record/bursts/outbox.h"

#include "os/clock.h"

#define MAX_WAITING_BYTES (64 * PM_MIB)
#define BRANCH_TYPE_MASK 0xf

/** Whether @filter, a mask of PERF_SAMPLE_BRANCH_ bits, asks for branches of this kind. */
static bool is_wanted(const struct pm_burst_branch *branch, uint64_t filter)
{
	static const uint64_t filters_by_type[BRANCH_TYPE_MASK + 1] = {
		[PERF_BR_COND] = PERF_SAMPLE_BRANCH_COND,
		[PERF_BR_IND] = PERF_SAMPLE_BRANCH_IND_JUMP,
		[PERF_BR_CALL] = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_CALL,
		[PERF_BR_IND_CALL] = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_IND_CALL,
		[PERF_BR_RET] = PERF_SAMPLE_BRANCH_ANY_RETURN,
	};
	return filter & (PERF_SAMPLE_BRANCH_ANY | filters_by_type[branch->type & BRANCH_TYPE_MASK]);
}

static void pack_branches(const struct pm_burst_part *burst, uint64_t filter, struct pm_packer *out)
{
	uint64_t count = 0;
	for (size_t i = 0; i < burst->summary.branch_count; i++)
		count += is_wanted(&burst->branches[i], filter);
	pm_pack_u64(out, count);
	for (size_t i = burst->summary.branch_count; i-- > 0;) {
		const struct pm_burst_branch *branch = &burst->branches[i];
		if (!is_wanted(branch, filter))
			continue;
		const uint64_t entry[] = { branch->from_vaddr, branch->to_vaddr,
					   (branch->type & BRANCH_TYPE_MASK)
						   << PM_BRANCH_TYPE_SHIFT };
		pm_buffer_bytes(&out->bytes, entry, sizeof(entry));
	}
}

static struct pm_ledger_output ledger_output(struct pm_outbox *outbox)
{
	return (struct pm_ledger_output){ &outbox->records, &outbox->attr };
}

/** Packs all but the branches, for the ledger's current thread. */
static size_t begin_sample(struct pm_outbox *outbox, uint64_t period, const uint64_t *frames,
			   size_t depth)
{
	struct pm_packer *out = &outbox->records;
	uint64_t fields = outbox->attr.sample_type;
	size_t start = pm_pack_record_begin(out, PM_RECORD_SAMPLE, PM_MODE_USER);
	if (fields & PERF_SAMPLE_IDENTIFIER)
		pm_pack_u64(out, outbox->event_id);
	pm_pack_u64(out, frames[0]);
	pm_pack_stamp(outbox->ledger.thread, fields, out);
	pm_pack_u64(out, period);
	if (fields & PERF_SAMPLE_CALLCHAIN) {
		pm_pack_u64(out, 1 + depth);
		pm_pack_u64(out, PM_CONTEXT_USER);
		pm_buffer_bytes(&out->bytes, frames, depth * sizeof(*frames));
	}
	outbox->ledger.of_thread.of[PM_FACT_SAMPLES]++;
	return start;
}

static void turn_to(struct pm_outbox *outbox, struct pm_record_stamp stamp)
{
	stamp.time_ns = PM_MAX(stamp.time_ns, outbox->taken_at_ns);
	pm_ledger_turn_to(&outbox->ledger, stamp, ledger_output(outbox));
}

static void close_tick(struct pm_outbox *outbox, struct pm_open_tick *tick)
{
	turn_to(outbox, tick->stamp);
	size_t start = begin_sample(outbox, tick->period, tick->stack.frames, tick->stack.depth);
	pm_pack_u64(&outbox->records, 0);
	pm_pack_record_end(&outbox->records, start);
	tick->period = 0;
}

/** Adds the period of @sample to its tick. */
static struct pm_open_tick *open_tick(struct pm_outbox *outbox,
				      const struct pm_burst_sample *sample)
{
	struct pm_open_tick *tick = &outbox->ticks[(uint32_t)sample->tid % PM_OPEN_TICKS];
	const struct pm_record_stamp stamp = outbox->ledger.thread;
	if (tick->period &&
	    (tick->stamp.tid != sample->tid || tick->stack.frames[0] != sample->start_vaddr)) {
		close_tick(outbox, tick);
		turn_to(outbox, stamp);
	}
	if (!tick->period)
		pm_tick_stack_init(&tick->stack, sample->start_vaddr, sample->burst);
	tick->stamp = stamp;
	tick->period = pm_saturating_add(tick->period, sample->period);
	return tick;
}

/**
 * llvm-profgen takes leading samples without branches for a call stack, and then finds nothing in
 * the file. So a thread's first sample gets an entry of zeros, which stands for none, if need be.
 */
static void pack_stack(struct pm_outbox *outbox, const struct pm_burst_sample *sample)
{
	pid_t *known_tid = &outbox->known_tids[(uint32_t)sample->tid % PM_OPEN_TICKS];
	if (*known_tid != sample->tid && !sample->burst->summary.branch_count &&
	    (outbox->attr.branch_sample_type & PERF_SAMPLE_BRANCH_ANY) &&
	    !(outbox->attr.sample_type & PERF_SAMPLE_CALLCHAIN)) {
		pm_pack_u64(&outbox->records, 1);
		pm_buffer_fill(&outbox->records.bytes, 0, PM_BRANCH_ENTRY_SIZE);
	} else {
		pack_branches(sample->burst, outbox->attr.branch_sample_type, &outbox->records);
	}
	*known_tid = sample->tid;
}

/**
 * Without call stacks, every part is where the tick found the thread, and the last one has the
 * tick's time. With them, see tick_stack.h. A sample that stands for no time has a period of 1.
 */
static void pack_part(struct pm_outbox *outbox, const struct pm_burst_sample *sample)
{
	const struct pm_burst_part *burst = sample->burst;
	struct pm_open_tick *tick = sample->is_made_up ? NULL : open_tick(outbox, sample);
	bool ends_tick = tick && burst->summary.end != PM_BURST_GOES_ON;
	uint64_t period = 1;
	if (ends_tick && !(outbox->attr.sample_type & PERF_SAMPLE_CALLCHAIN)) {
		period = tick->period;
		tick->period = 0;
	}
	size_t depth = burst->summary.frame_count;
	size_t start = begin_sample(outbox, period, depth ? burst->frames : &sample->start_vaddr,
				    PM_MAX(depth, 1));
	pack_stack(outbox, sample);
	pm_pack_record_end(&outbox->records, start);
	if (ends_tick && tick->period)
		close_tick(outbox, tick);
}

static enum pm_cut cut_of(enum pm_burst_end end)
{
	switch (end) {
	case PM_BURST_AT_SYSTEM_CALL:
		return PM_CUT_AT_SYSTEM_CALL;
	case PM_BURST_AT_ABSENT_PAGE:
		return PM_CUT_AT_ABSENT_PAGE;
	case PM_BURST_AT_REFUSED_INSTRUCTION:
		return PM_CUT_AT_REFUSED_INSTRUCTION;
	case PM_BURST_AT_FAULT:
		return PM_CUT_AT_FAULT;
	case PM_BURST_AT_LIMIT:
		return PM_CUT_AT_LIMIT;
	default:
		return PM_CUT_AT_UNKNOWN_VALUE;
	}
}

static void put_placed(struct pm_outbox *outbox, uint32_t number, uint64_t vaddr, uint64_t slots)
{
	pm_ledger_put(&outbox->ledger, (struct pm_burst_fact){ number, vaddr, slots },
		      ledger_output(outbox));
}

static void count_part(struct pm_outbox *outbox, const struct pm_burst_sample *sample)
{
	const struct pm_burst_summary *part = &sample->burst->summary;
	uint64_t *facts = outbox->ledger.of_thread.of;
	bool is_last = part->end != PM_BURST_GOES_ON;
	outbox->branches += part->branch_count;
	outbox->took_ns += sample->took_ns;
	facts[PM_FACT_COVERED_SLOTS] += part->spent_slots;
	facts[sample->is_made_up    ? PM_FACT_MADE_UP_BURSTS :
	      sample->is_from_agent ? PM_FACT_AGENT_BURSTS :
				      PM_FACT_OUTSIDE_BURSTS] += is_last;
	facts[PM_FACT_IN_STEP_BURSTS] += is_last && sample->is_in_step && !sample->is_made_up;
	/* It settles its whole window where it began, and owes any rest where it ends. */
	if (sample->is_made_up)
		put_placed(outbox, PM_FACT_MADE_UP_SLOTS, sample->start_vaddr,
			   part->spent_slots + (is_last ? part->left_slots : 0));
	else if (pm_attr_is_timer(&outbox->attr))
		outbox->ledger.of_all.of[PM_FACT_SAMPLED_NS] +=
			sample->period + (sample->is_from_agent ? sample->took_ns : 0);
	if (part->end == PM_BURST_COMPLETE) {
		facts[PM_FACT_COMPLETE_BURSTS] += !sample->is_made_up;
	} else if (is_last) {
		facts[PM_FACT_CUT_BURSTS + cut_of(part->end)] += !sample->is_made_up;
		put_placed(outbox, PM_FACT_CUT_SLOTS + cut_of(part->end), part->resume_vaddr,
			   part->left_slots);
	}
}

void pm_outbox_add(struct pm_outbox *outbox, const struct pm_burst_sample *sample)
{
	pthread_mutex_lock(&outbox->lock);
	if (outbox->records.bytes.size < MAX_WAITING_BYTES) {
		turn_to(outbox, (struct pm_record_stamp){ sample->pid, sample->tid,
							  (uint32_t)sample->cpu, sample->time_ns });
		count_part(outbox, sample);
		pack_part(outbox, sample);
	} else {
		outbox->ledger.of_all.of[PM_FACT_MISSES + PM_MISS_OUTBOX_FULL] +=
			sample->burst->summary.end != PM_BURST_GOES_ON;
	}
	pthread_mutex_unlock(&outbox->lock);
}

void pm_outbox_add_without_burst(struct pm_outbox *outbox, const struct pm_burst_sample *sample)
{
	pthread_mutex_lock(&outbox->lock);
	if (outbox->records.bytes.size < MAX_WAITING_BYTES) {
		turn_to(outbox, (struct pm_record_stamp){ sample->pid, sample->tid,
							  (uint32_t)sample->cpu, sample->time_ns });
		size_t start = begin_sample(outbox, sample->period, &sample->start_vaddr, 1);
		static const struct pm_burst_part none;
		pack_stack(outbox, &(struct pm_burst_sample){ .tid = sample->tid, .burst = &none });
		pm_pack_record_end(&outbox->records, start);
	}
	pthread_mutex_unlock(&outbox->lock);
}

static void add_fact(struct pm_outbox *outbox, uint32_t number, uint64_t amount)
{
	pthread_mutex_lock(&outbox->lock);
	outbox->ledger.of_all.of[number] += amount;
	pthread_mutex_unlock(&outbox->lock);
}

void pm_outbox_miss(struct pm_outbox *outbox, enum pm_miss miss, uint64_t count)
{
	add_fact(outbox, PM_FACT_MISSES + miss, count);
}

void pm_outbox_gap(struct pm_outbox *outbox, enum pm_gap gap, uint64_t count)
{
	add_fact(outbox, PM_FACT_GAPS + gap, count);
}

void pm_outbox_add_user_time(struct pm_outbox *outbox, uint64_t user_ns)
{
	add_fact(outbox, PM_FACT_USER_NS, user_ns);
}

void pm_outbox_take_records(struct pm_outbox *outbox, struct pm_buffer *out)
{
	pthread_mutex_lock(&outbox->lock);
	outbox->taken_at_ns = pm_clock_ns(outbox->attr.clockid);
	/* Plain samples of agents need no verdict. */
	if (outbox->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
		pm_ledger_flush(&outbox->ledger, outbox->taken_at_ns, ledger_output(outbox));
	struct pm_buffer *records = &outbox->records.bytes;
	pm_buffer_bytes(out, records->data, records->size);
	out->failed |= records->failed;
	records->size = 0;
	pthread_mutex_unlock(&outbox->lock);
}

struct pm_burst_counts pm_outbox_take_counts(struct pm_outbox *outbox)
{
	pthread_mutex_lock(&outbox->lock);
	struct pm_burst_counts counts = { outbox->ledger.written, outbox->branches,
					  outbox->took_ns };
	outbox->ledger.written = (struct pm_burst_totals){ 0 };
	outbox->branches = outbox->took_ns = 0;
	pthread_mutex_unlock(&outbox->lock);
	return counts;
}
