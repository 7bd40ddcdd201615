#include "trace/samples.h"

#include "perfdata/encode.h"
#include "perfdata/unwound_chain.h"

#define ERROR_TEXT_BYTES 64

#define EXCLUDED_MODES                                                                     \
	(UINT64_C(1) << PM_ATTR_EXCLUDE_USER | UINT64_C(1) << PM_ATTR_EXCLUDE_KERNEL |     \
	 UINT64_C(1) << PM_ATTR_EXCLUDE_HYPERVISOR | UINT64_C(1) << PM_ATTR_EXCLUDE_HOST | \
	 UINT64_C(1) << PM_ATTR_EXCLUDE_GUEST)

/* The names are perf's, but for the last two. A flow has events from PM_MADE_INSTRUCTIONS on. */
static const struct {
	const char *name;
	unsigned kinds;
} made_events[PM_MADE_EVENTS] = {
	{ "l1d-miss", PM_ITRACE_FIRST_CACHE },
	{ "l1d-access", PM_ITRACE_FIRST_CACHE },
	{ "llc-miss", PM_ITRACE_LAST_CACHE },
	{ "llc-access", PM_ITRACE_LAST_CACHE },
	{ "tlb-miss", PM_ITRACE_TLB },
	{ "tlb-access", PM_ITRACE_TLB },
	{ "remote-access", PM_ITRACE_REMOTE },
	{ "memory", PM_ITRACE_MEMORY },
	{ "instructions", PM_ITRACE_INSTRUCTIONS },
	{ "branch", PM_ITRACE_ANY_BRANCHES },
	{ "traced-time", PM_ITRACE_DURATIONS },
	{ PM_TRACED_COUNTS_EVENT, PM_ITRACE_COUNTS },
};

static uint64_t own_fields(const struct pm_trace_source *source, enum pm_made_event which)
{
	const struct pm_itrace *itrace = &source->itrace;
	uint64_t branches = itrace->branch_depth ? PM_SAMPLE_BRANCH_STACK : 0;
	if (which == PM_MADE_COUNTS)
		return PM_SAMPLE_RAW;
	if (source->setup.kind == PM_TRACE_SPE)
		return PM_SAMPLE_ADDR | PM_SAMPLE_DATA_SRC | PM_SAMPLE_WEIGHT |
		       PM_SAMPLE_PHYS_ADDR | (which >= PM_MADE_INSTRUCTIONS ? branches : 0);
	if (which == PM_MADE_BRANCHES)
		return PM_SAMPLE_ADDR;
	return branches | (itrace->chain_depth ? PM_SAMPLE_CALLCHAIN : 0);
}

static struct pm_attr attr_of(const struct pm_trace_source *source, enum pm_made_event which)
{
	const struct pm_attr *recorded = &source->setup.event->attr;
	struct pm_attr attr = {
		.type = which == PM_MADE_DURATIONS ? PM_EVENT_SOFTWARE : PM_EVENT_HARDWARE,
		.sample_period = 1,
		.sample_type = PM_SAMPLE_IDENTIFIER | PM_SAMPLE_IP | PM_SAMPLE_TID |
			       PM_SAMPLE_PERIOD | (source->has_times ? PM_SAMPLE_TIME : 0) |
			       own_fields(source, which),
		.flags = recorded->flags & (EXCLUDED_MODES | UINT64_C(1) << PM_ATTR_SAMPLE_ID_ALL),
	};
	if (which != PM_MADE_DURATIONS && source->setup.kind != PM_TRACE_SPE)
		attr.config =
			which == PM_MADE_BRANCHES ? PM_BRANCHES_CONFIG : PM_INSTRUCTIONS_CONFIG;
	PM_VECTOR_EACH(stream, &source->streams.streams)
		attr.sample_type |= stream->cpu >= 0 ? PM_SAMPLE_CPU : 0;
	if (attr.sample_type & PM_SAMPLE_BRANCH_STACK)
		attr.branch_sample_type = PM_BRANCH_ANY;
	if (attr.sample_type & PM_SAMPLE_CALLCHAIN)
		attr.max_stack = PM_UNWOUND_MAX_STACK;
	return attr;
}

/** One id for the host, and then one for each virtual CPU, which says whose sample it is. */
static struct pm_error *add_ids(const struct pm_history *history, struct pm_header *header,
				struct pm_event *event, uint64_t *last_id)
{
	size_t count = history->virtual_cpus.count + 1;
	uint64_t *ids = pm_arena_allocate(&header->arena, count * sizeof(*ids));
	PM_TRY_ALLOC(ids);
	for (size_t i = 0; i < count; i++) {
		do
			ids[i] = ++*last_id;
		while (pm_header_id(history->header, ids[i]));
		struct pm_id_entry *entry;
		PM_TRY(pm_header_add_id(header, ids[i], &entry));
		entry->event = event;
		if (i) {
			entry->machine_pid = history->virtual_cpus.items[i - 1].machine_pid;
			entry->vcpu = history->virtual_cpus.items[i - 1].vcpu;
			entry->tid = history->virtual_cpus.items[i - 1].host_tid;
		}
	}
	event->ids = ids;
	event->id_count = count;
	return NULL;
}

struct pm_error *pm_trace_samples_init(struct pm_trace_samples *samples, struct pm_header *header)
{
	const struct pm_trace_source *source = samples->source;
	bool is_flow = source->setup.kind != PM_TRACE_SPE;
	uint64_t last_id = UINT32_MAX; /* the kernel's are far below */
	for (enum pm_made_event which = is_flow ? PM_MADE_INSTRUCTIONS : 0; which < PM_MADE_EVENTS;
	     which++) {
		if (!(source->itrace.kinds & made_events[which].kinds))
			continue;
		const struct pm_attr attr = attr_of(source, which);
		PM_SCOPED(pm_buffer) name = { 0 };
		if (is_flow && which <= PM_MADE_BRANCHES)
			pm_attr_put_name(&attr, &name);
		else
			pm_buffer_text(&name, made_events[which].name);
		const char *text = pm_buffer_string(&name);
		struct pm_event *event;
		PM_TRY(pm_buffer_check(&name));
		PM_TRY(pm_header_synthesize_event(header, text, &attr, &event));
		event->traced = which == PM_MADE_COUNTS ? PM_TRACED_COUNTS : PM_TRACED_SAMPLES;
		event->tracer_index = source->setup.event->index;
		PM_TRY(add_ids(&source->history, header, event, &last_id));
		samples->events[which] = event;
	}
	return NULL;
}

void pm_trace_samples_fini(struct pm_trace_samples *samples)
{
	PM_VECTOR_EACH(made, &samples->made)
		pm_block_release(made->block);
	PM_VECTOR_FINI(&samples->made);
	pm_packer_fini(&samples->packer);
	pm_block_release(samples->block);
	pm_block_pool_fini(&samples->pool);
}

/** Moves the record that was packed into a block. */
static struct pm_error *keep(struct pm_trace_samples *samples, struct pm_record record)
{
	const struct pm_buffer *bytes = &samples->packer.bytes;
	pm_pack_record_end(&samples->packer, 0);
	PM_TRY(pm_buffer_check(bytes));
	if (!samples->block || samples->block->capacity - samples->block_used < bytes->size) {
		pm_block_release(samples->block);
		samples->block_used = 0;
		PM_TRY_ALLOC(samples->block = pm_block_new(&samples->pool, PM_BLOCK_BYTES));
	}
	record.bytes =
		memcpy(samples->block->bytes + samples->block_used, bytes->data, bytes->size);
	record.size = (uint16_t)bytes->size;
	/* A position of its own keeps it from counting as a repeat of the record before it. */
	record.position = (struct pm_position){ .inner_off = samples->count, .file = UINT32_MAX };
	samples->block_used += PM_ALIGN_UP(bytes->size, 8);
	PM_TRY(PM_VECTOR_PUSH(&samples->made, (struct pm_made_record){ record, samples->block }));
	pm_block_retain(samples->block);
	return NULL;
}

struct pm_error *pm_trace_samples_add(struct pm_trace_samples *samples, enum pm_made_event event,
				      const struct pm_traced_thread *thread, uint64_t moment,
				      unsigned branch_kind, struct pm_sample *sample)
{
	const struct pm_trace_source *source = samples->source;
	const struct pm_event *owner = samples->events[event];
	if (++samples->count <= source->itrace.skipped && event != PM_MADE_COUNTS)
		return NULL;
	bool is_kernel = pm_vaddr_is_kernel(source->request.origin->architecture,
					    sample->ip ? sample->ip : sample->data_vaddr);
	uint16_t mode = is_kernel ? PM_MODE_KERNEL : PM_MODE_USER;
	if (thread->is_guest)
		mode = is_kernel ? PM_MODE_GUEST_KERNEL : PM_MODE_GUEST_USER;
	sample->who = (struct pm_record_id){ thread->pid, thread->tid, thread->cpu,
					     source->has_times ? moment : 0,
					     owner->ids[thread->virtual_cpu] };
	samples->packer.bytes.size = 0;
	pm_pack_record_begin(&samples->packer, PM_RECORD_SAMPLE, mode);
	pm_pack_sample(&samples->packer, &owner->attr, sample);
	return keep(samples, (struct pm_record){ .event = owner,
						 .time_ns = sample->who.time_ns,
						 .type = PM_RECORD_SAMPLE,
						 .misc = mode,
						 .branch_kind = (uint16_t)branch_kind });
}

struct pm_error *pm_trace_samples_add_error(struct pm_trace_samples *samples,
					    const struct pm_traced_thread *thread,
					    const struct pm_step *gap)
{
	/* The codes are those of perf's decoder for Intel PT. */
	static const struct {
		uint32_t code;
		const char *text;
	} errors[PM_GAP_REASONS] = {
		[PM_GAP_NO_CODE] = { 5, "Failed to get instruction" },
		[PM_GAP_NO_CALL] = { 6, "Return to a call that was not decoded" },
		[PM_GAP_OVERFLOW] = { 7, "Overflow packet" },
		[PM_GAP_LOST_DATA] = { 8, "Lost trace data" },
		[PM_GAP_BAD_PACKET] = { 3, "Bad packet" },
		[PM_GAP_MISFIT] = { 6, "Trace doesn't match instruction" },
		[PM_GAP_UNVERIFIED_MISFIT] = { 6, "Trace doesn't match instruction" },
	};
	struct pm_packer *packer = &samples->packer;
	const int32_t words[] = { 1,	       (int32_t)errors[gap->index].code,
				  thread->cpu, thread->pid,
				  thread->tid, 1 };
	packer->bytes.size = 0;
	pm_pack_record_begin(packer, PM_RECORD_AUXTRACE_ERROR, 0);
	pm_buffer_bytes(&packer->bytes, words, sizeof(words));
	pm_pack_u64(packer, gap->from_vaddr);
	pm_pack_u64(packer, samples->source->has_clock ? gap->moment : 0);
	pm_pack_padded(packer, errors[gap->index].text, ERROR_TEXT_BYTES);
	return keep(samples, (struct pm_record){ .type = PM_RECORD_AUXTRACE_ERROR });
}

const struct pm_made_record *pm_trace_samples_next(struct pm_trace_samples *samples)
{
	if (samples->taken < samples->made.count)
		return &samples->made.items[samples->taken++];
	PM_VECTOR_EACH(made, &samples->made)
		pm_block_release(made->block);
	samples->made.count = samples->taken = 0;
	return NULL;
}
