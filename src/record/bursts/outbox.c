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

/**
 * A call stack must agree with the newest branch, so with one the sample is at the burst's end.
 * Without, it is where the tick found the thread, which makes it a true sample of time too.
 */
static void pack_sample(struct pm_outbox *outbox, const struct pm_burst_sample *sample)
{
	struct pm_packer *out = &outbox->records;
	const struct pm_burst_part *burst = sample->burst;
	uint64_t fields = outbox->attr.sample_type;
	uint64_t ip = burst->summary.frame_count ? burst->frames[0] : sample->start_vaddr;
	size_t start = pm_pack_record_begin(out, PM_RECORD_SAMPLE, PM_MODE_USER);
	if (fields & PERF_SAMPLE_IDENTIFIER)
		pm_pack_u64(out, outbox->event_id);
	pm_pack_u64(out, ip);
	pm_pack_u32(out, (uint32_t)sample->pid);
	pm_pack_u32(out, (uint32_t)sample->tid);
	pm_pack_u64(out, PM_MAX(sample->time_ns, outbox->taken_at_ns));
	if (fields & PERF_SAMPLE_CPU)
		pm_pack_u64(out, (uint64_t)sample->cpu);
	pm_pack_u64(out, sample->period);
	if (fields & PERF_SAMPLE_CALLCHAIN) {
		pm_pack_u64(out, 1 + PM_MAX(burst->summary.frame_count, 1));
		pm_pack_u64(out, PM_CONTEXT_USER);
		pm_pack_u64(out, ip);
		for (size_t i = 1; i < burst->summary.frame_count; i++)
			pm_pack_u64(out, burst->frames[i]);
	}
	pack_branches(burst, outbox->attr.branch_sample_type, out);
	pm_pack_record_end(out, start);
}

void pm_outbox_add(struct pm_outbox *outbox, const struct pm_burst_sample *sample)
{
	pthread_mutex_lock(&outbox->lock);
	struct pm_burst_counts *counts = &outbox->counts;
	if (outbox->records.bytes.size < MAX_WAITING_BYTES) {
		pack_sample(outbox, sample);
		counts->ends[sample->burst->summary.end]++;
		counts->branches += sample->burst->summary.branch_count;
		counts->nonstop_bursts += sample->is_nonstop;
		counts->made_up_bursts +=
			sample->is_made_up && sample->burst->summary.end != PM_BURST_GOES_ON;
		counts->took_ns += sample->took_ns;
	} else {
		counts->misses[PM_MISS_OUTBOX_FULL]++;
	}
	pthread_mutex_unlock(&outbox->lock);
}

void pm_outbox_miss(struct pm_outbox *outbox, enum pm_miss miss, uint64_t count)
{
	pthread_mutex_lock(&outbox->lock);
	outbox->counts.misses[miss] += count;
	pthread_mutex_unlock(&outbox->lock);
}

void pm_outbox_take_records(struct pm_outbox *outbox, struct pm_buffer *out)
{
	pthread_mutex_lock(&outbox->lock);
	struct pm_buffer *records = &outbox->records.bytes;
	pm_buffer_bytes(out, records->data, records->size);
	out->failed |= records->failed;
	records->size = 0;
	outbox->taken_at_ns = pm_clock_ns(outbox->attr.clockid);
	pthread_mutex_unlock(&outbox->lock);
}

struct pm_burst_counts pm_outbox_take_counts(struct pm_outbox *outbox)
{
	pthread_mutex_lock(&outbox->lock);
	struct pm_burst_counts counts = outbox->counts;
	outbox->counts = (struct pm_burst_counts){ 0 };
	pthread_mutex_unlock(&outbox->lock);
	return counts;
}
