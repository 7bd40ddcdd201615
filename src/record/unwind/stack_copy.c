#include "record/unwind/stack_copy.h"

#include "arch/registers.h"

#include <sys/utsname.h>
#include <unistd.h>

/*
 * The kernel copies no further than the stack goes, so a large limit costs a shallow stack no time.
 * But every sample takes the limit's worth of its ring, which must outlast a wait for a CPU.
 */
#define RING_LASTS_MS 32
/* Events that are sampled by count, such as tracepoints, come in bursts of about this rate. */
#define BURST_HZ 64000
#define SMALLEST_COPY (2 * PM_KIB)
#define SMALLEST_RING (512 * PM_KIB)
#define LARGEST_RING (16 * PM_MIB)
/* One thread empties all rings, so their sum is bounded, and with it the bytes in a second. */
#define ALL_RINGS (64 * PM_MIB)

static bool can_unwind_here(void)
{
	struct utsname system = { 0 };
	uname(&system);
	const struct pm_register_layout *layout =
		pm_register_layout(pm_architecture_from_name(system.machine), sizeof(void *) == 4);
	return PM_UNWIND_REGISTERS && layout && layout->word_size;
}

void pm_stack_copy_plan(struct pm_plan *plan, const struct pm_recorder_options *options)
{
	/* Look-ahead makes its own samples, with the stack at the end of each burst. */
	bool wants_it = options->call_graph == PM_CALL_GRAPH_UNWOUND ||
			(options->call_graph == PM_CALL_GRAPH_FP && plan->perf_refusal);
	if (!wants_it || plan->looks_ahead || !can_unwind_here())
		return;
	PM_VECTOR_EACH(event, &plan->events) {
		if (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
			event->attr.sample_max_stack = PM_UNWOUND_MAX_STACK;
	}
}

/** How many samples of @attr one CPU may take while the recorder waits for its turn. */
static uint64_t samples_in_a_wait(const struct perf_event_attr *attr)
{
	bool is_counter = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
			  attr->type == PERF_TYPE_RAW;
	uint64_t hz = BURST_HZ;
	if (attr->freq)
		hz = attr->sample_freq;
	else if (pm_attr_is_timer(attr))
		hz = PM_NS_PER_SECOND / attr->sample_period;
	else if (is_counter) /* which counts a few events in a nanosecond at most */
		hz = 4 * PM_NS_PER_SECOND / attr->sample_period;
	else if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES)
		hz = BURST_HZ / 2;
	return PM_MIN(hz, BURST_HZ) * RING_LASTS_MS / 1000 + 1;
}

size_t pm_stack_copy_ring_bytes(const struct pm_plan *plan)
{
	uint64_t samples = 0;
	PM_VECTOR_EACH(event, &plan->events)
		samples += pm_event_unwinds(event) ? samples_in_a_wait(&event->attr) : 0;
	if (!samples)
		return 0;
	/* Twice what the largest copies need, where that can be had. */
	uint64_t wanted = 2 * samples * PM_MAX_STACK_DUMP_BYTES;
	size_t most = PM_MIN(LARGEST_RING, ALL_RINGS / (size_t)sysconf(_SC_NPROCESSORS_ONLN));
	size_t bytes = SMALLEST_RING;
	while (bytes < wanted && 2 * bytes <= most)
		bytes *= 2;
	return bytes;
}

void pm_stack_copy_ask(struct perf_event_attr *attr, size_t ring_bytes)
{
	uint64_t bytes = PM_MAX(ring_bytes / samples_in_a_wait(attr), SMALLEST_COPY);
	bytes = PM_MIN(bytes, ring_bytes / 4);
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user |= PM_UNWIND_REGISTERS;
	attr->sample_stack_user = (uint32_t)PM_MIN(bytes, PM_MAX_STACK_DUMP_BYTES) & ~7U;
	attr->sample_max_stack = 0;
}

static size_t end_of(const struct pm_record *record, const uint8_t *bytes, size_t size)
{
	return bytes ? (size_t)(bytes - record->bytes) + size : 0;
}

struct pm_stack_copy_place pm_stack_copy_place(const struct pm_record *record,
					       const struct pm_sample *sample)
{
	const size_t ends[] = {
		end_of(record, sample->callchain.bytes, 8 * sample->callchain.count),
		end_of(record, sample->raw.bytes, sample->raw.size),
		end_of(record, sample->branches.bytes, 8 * sample->branches.count),
		end_of(record, sample->branch_counters.bytes, 8 * sample->branch_counters.count),
	};
	struct pm_stack_copy_place place = { 0 };
	for (size_t i = 0; i < PM_COUNTOF(ends); i++)
		place.registers_at = PM_MAX(place.registers_at, ends[i]);
	place.stack_at = place.registers_at + 8 + 8 * sample->user_registers.values.count;
	/* A size, and unless that is 0, so many bytes and the count of those that are valid. */
	size_t capacity = sample->user_stack_capacity;
	place.end = place.stack_at + 8 + (capacity ? capacity + 8 : 0);
	return place;
}
