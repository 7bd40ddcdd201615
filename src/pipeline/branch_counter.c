#include "pipeline/branch_counter.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "object/kernel/addresses.h"

/*
 * A place is a module and an offset in one word: the low half of the offset, below the number of a
 * segment, which stands for the module and the high half. Segment 0 is "no mapping".
 */
#define SEGMENT_BYTES (UINT64_C(1) << 32)
#define MISPREDICTED (UINT64_C(1) << 63)
#define NO_RANGE UINT64_MAX

#define FIRST_TRACE_BITS 8
#define MAX_TRACE_BITS 18
#define MAX_ADDRESSES 32768
#define RECENT_WINDOWS 8
#define WRONG_PATH 1
#define TRACES_WORTH_A_THREAD 4096

struct segment {
	const struct pm_module *module;
	uint64_t offset;
};

/** Addresses whose place is (vaddr & mask) + bias. */
struct window {
	uint64_t start_vaddr;
	uint64_t size;
	uint64_t mask;
	uint64_t bias;
};

/** A branch, and where the code that followed it ended. */
struct trace {
	uint64_t from; /* may have MISPREDICTED */
	uint64_t to;
	uint64_t end;
	uint64_t count;
};

struct address {
	uint64_t place;
	uint64_t count;
	uint64_t first_ns;
};

struct pm_branch_counter {
	struct pm_branch_tally *tally;
	uint64_t repeat_stride;
	uint64_t weight;
	uint64_t stack_weight;
	bool counts_bursts;
	struct pm_error *error; /* of a slow path, picked up once for each sample */

	/* The hot ones come early, and so lie together. The first matches nothing. */
	PM_VECTOR(struct trace) traces;
	uint32_t *trace_slots; /* indexes, and 0 where free */
	unsigned trace_bits;
	struct pm_map address_numbers; /* from 1 */
	PM_VECTOR(struct address) addresses;

	const struct pm_view *view;
	uint64_t view_serial;
	struct window windows[RECENT_WINDOWS];
	size_t windows_opened; /* in this view */
	struct pm_map segment_numbers;
	PM_VECTOR(struct segment) segments;

	uint64_t samples;
	uint64_t plain_samples;
	uint64_t faults[PM_FAULT_KINDS];
};

struct pm_error *pm_branch_counter_new(struct pm_branch_tally *tally, uint64_t repeat_stride,
				       struct pm_branch_counter **out)
{
	PM_AUTO(pm_branch_counter) counter = calloc(1, sizeof(*counter));
	PM_TRY_ALLOC(counter);
	counter->tally = tally;
	counter->weight = counter->stack_weight = 1;
	counter->repeat_stride = repeat_stride ? repeat_stride : PM_DEFAULT_REPEAT_STRIDE;
	counter->trace_bits = FIRST_TRACE_BITS;
	PM_TRY_ALLOC(counter->trace_slots = calloc(1U << FIRST_TRACE_BITS, sizeof(uint32_t)));
	PM_TRY(PM_VECTOR_PUSH(&counter->traces, (struct trace){ .to = UINT64_MAX }));
	PM_TRY(PM_VECTOR_RESIZE(&counter->segments, 1));
	*out = PM_MOVE(counter);
	return NULL;
}

void pm_branch_counter_free(struct pm_branch_counter *counter)
{
	if (!counter)
		return;
	pm_error_free(counter->error);
	PM_VECTOR_FINI(&counter->traces);
	free(counter->trace_slots);
	pm_map_fini(&counter->address_numbers);
	PM_VECTOR_FINI(&counter->addresses);
	pm_map_fini(&counter->segment_numbers);
	PM_VECTOR_FINI(&counter->segments);
	free(counter);
}

static bool has_offsets(const struct pm_module *module)
{
	return module && (module->kind != PM_MODULE_ANONYMOUS || !module->path[0]);
}

static uint32_t module_id(const struct pm_module *module)
{
	return module ? module->index + 1 : 0;
}

static struct segment locate(const struct pm_branch_counter *counter, uint64_t place)
{
	struct segment segment = counter->segments.items[(place & ~MISPREDICTED) / SEGMENT_BYTES];
	segment.offset =
		pm_kernel_safe_offset(segment.module, segment.offset + place % SEGMENT_BYTES);
	return segment;
}

static struct pm_code_count count_between(struct segment from, struct segment to, uint64_t count)
{
	return (struct pm_code_count){ module_id(from.module), module_id(to.module), from.offset,
				       to.offset, count };
}

/** PM_FAULT_KINDS for a sound range. */
static enum pm_branch_fault range_fault(struct segment begin, struct segment end)
{
	if (begin.module != end.module)
		return PM_FAULT_TWO_MODULES;
	if (end.offset < begin.offset)
		return PM_FAULT_BACKWARD;
	return end.offset - begin.offset > PM_MAX_RANGE_BYTES ? PM_FAULT_TOO_LONG : PM_FAULT_KINDS;
}

/** Either entry around a faulty range may be the wrong one, so its branch is dropped too. */
static struct pm_error *tally_trace(struct pm_branch_counter *counter, const struct trace *trace,
				    enum pm_count_kind kind, struct pm_count_table *table)
{
	struct segment to = locate(counter, trace->to);
	bool has_range = trace->end != NO_RANGE && has_offsets(to.module);
	struct segment end = has_range ? locate(counter, trace->end) : to;
	enum pm_branch_fault fault = range_fault(to, end);
	if (fault != PM_FAULT_KINDS) {
		if (kind == PM_COUNT_RANGE)
			counter->faults[fault] += trace->count;
		return NULL;
	}
	if (kind == PM_COUNT_RANGE) {
		struct pm_code_count range = count_between(to, end, has_range ? trace->count : 0);
		return pm_count_table_add(table, &range);
	}
	struct pm_code_count branch = count_between(locate(counter, trace->from), to, trace->count);
	branch.newest = trace->end == NO_RANGE ? trace->count : 0;
	branch.mispredicted = trace->from & MISPREDICTED ? trace->count : 0;
	return pm_count_table_add(table, &branch);
}

static struct pm_error *tally_traces(struct pm_branch_counter *counter, enum pm_count_kind kind,
				     struct pm_count_table *table)
{
	PM_TRY(pm_count_table_reserve(table, counter->traces.count - 1));
	for (size_t i = 1; i < counter->traces.count; i++)
		PM_TRY(tally_trace(counter, &counter->traces.items[i], kind, table));
	return NULL;
}

static struct pm_error *tally_addresses(const struct pm_branch_counter *counter,
					struct pm_count_table *table)
{
	PM_TRY(pm_count_table_reserve(table, counter->addresses.count));
	PM_VECTOR_EACH(address, &counter->addresses) {
		struct segment place = locate(counter, address->place);
		struct pm_code_count count = count_between(place, place, address->count);
		count.first_ns = address->first_ns;
		PM_TRY(pm_count_table_add(table, &count));
	}
	return NULL;
}

static struct pm_error *tally_kind(void *context, size_t kind, unsigned worker PM_UNUSED)
{
	struct pm_branch_counter *counter = context;
	/* On the stack meanwhile, as the tables of the other threads share its cache line. */
	struct pm_count_table table = counter->tally->counts.tables[kind];
	struct pm_error *error = kind == PM_COUNT_ADDRESS ?
					 tally_addresses(counter, &table) :
					 tally_traces(counter, (enum pm_count_kind)kind, &table);
	counter->tally->counts.tables[kind] = table;
	return error;
}

static struct pm_error *tally_all(struct pm_branch_counter *counter, unsigned jobs)
{
	struct pm_branch_tally *tally = counter->tally;
	PM_VECTOR_EACH(segment, &counter->segments) {
		uint32_t id = module_id(segment->module);
		if (id >= tally->modules.count)
			PM_TRY(PM_VECTOR_RESIZE(&tally->modules, (size_t)id + 1));
		tally->modules.items[id] = segment->module;
	}
	PM_TRY(pm_parallel_for(counter->traces.count < TRACES_WORTH_A_THREAD ? 1 : jobs,
			       PM_COUNT_KINDS, tally_kind, counter));
	tally->samples += counter->samples;
	tally->counts.plain_samples += counter->plain_samples;
	for (size_t fault = 0; fault < PM_FAULT_KINDS; fault++)
		tally->faults[fault] += counter->faults[fault];
	return NULL;
}

struct pm_error *pm_branch_counter_flush(struct pm_branch_counter *counter, unsigned jobs)
{
	struct pm_error *error = PM_LOCKED(&counter->tally->lock, tally_all(counter, jobs));
	memset(counter->trace_slots, 0, sizeof(uint32_t) << counter->trace_bits);
	memset(counter->faults, 0, sizeof(counter->faults));
	pm_map_fini(&counter->address_numbers);
	counter->traces.count = 1;
	counter->addresses.count = 0;
	counter->samples = counter->plain_samples = 0;
	return error;
}

/** The slot of a trace, or the free one where it belongs. */
static inline uint32_t *find_trace(const struct trace *traces, uint32_t *slots, unsigned bits,
				   uint64_t from, uint64_t to, uint64_t end)
{
	uint64_t hash = from * UINT64_C(0x9e3779b97f4a7c15) + to * UINT64_C(0xc2b2ae3d27d4eb4f) +
			end * UINT64_C(0xd6e8feb86659fd93);
	for (size_t i = hash >> (64 - bits);; i = (i + 1) & (((size_t)1 << bits) - 1)) {
		const struct trace *trace = &traces[slots[i]];
		if (PM_LIKELY(!((trace->from ^ from) | (trace->to ^ to) | (trace->end ^ end))) ||
		    !slots[i])
			return &slots[i];
	}
}

static struct pm_error *grow_slots(struct pm_branch_counter *counter)
{
	unsigned bits = counter->trace_bits + 1;
	uint32_t *grown = pm_memory_table((size_t)1 << bits, sizeof(*grown));
	PM_TRY_ALLOC(grown);
	const struct trace *traces = counter->traces.items;
	for (uint32_t i = 1; i < counter->traces.count; i++)
		*find_trace(traces, grown, bits, traces[i].from, traces[i].to, traces[i].end) = i;
	free(counter->trace_slots);
	counter->trace_slots = grown;
	counter->trace_bits = bits;
	return NULL;
}

/** A collision costs a mispredicted jump, so the slots stay sparse while they can grow. */
static struct pm_error *make_room(struct pm_branch_counter *counter, size_t entries)
{
	while (counter->trace_bits < MAX_TRACE_BITS &&
	       8 * (counter->traces.count + entries) > (size_t)1 << counter->trace_bits)
		PM_TRY(grow_slots(counter));
	if (2 * (counter->traces.count + entries) > (size_t)1 << counter->trace_bits ||
	    counter->addresses.count >= MAX_ADDRESSES)
		PM_TRY(pm_branch_counter_flush(counter, 1));
	return PM_VECTOR_RESERVE(&counter->traces, counter->traces.count + entries);
}

static struct pm_error *find_segment(struct pm_branch_counter *counter, struct segment segment,
				     uint64_t *out_place)
{
	uint64_t key = segment.offset | segment.module->index;
	struct pm_map_entry *entry = pm_map_entry(&counter->segment_numbers, key);
	PM_TRY_ALLOC(entry);
	if (!entry->number) {
		PM_TRY(PM_VECTOR_PUSH(&counter->segments, segment));
		entry->number = counter->segments.count - 1;
	}
	*out_place = entry->number * SEGMENT_BYTES;
	return NULL;
}

static struct window window_in(struct pm_branch_counter *counter, const struct pm_mapping *mapping,
			       uint64_t vaddr)
{
	uint64_t offset = has_offsets(mapping->module) ? pm_mapping_offset(mapping, vaddr) : 0;
	uint64_t inside = offset % SEGMENT_BYTES;
	uint64_t place = 0;
	struct segment segment = { mapping->module, offset - inside };
	counter->error = pm_error_first(counter->error, find_segment(counter, segment, &place));
	if (!place || !has_offsets(mapping->module))
		return (struct window){ mapping->start_vaddr,
					mapping->end_vaddr - mapping->start_vaddr, 0, place };
	uint64_t before = PM_MIN(vaddr - mapping->start_vaddr, inside);
	uint64_t after = PM_MIN(mapping->end_vaddr - vaddr, SEGMENT_BYTES - inside);
	return (struct window){ vaddr - before, before + after, UINT64_MAX,
				place + inside - vaddr };
}

__attribute__((noinline)) static const struct window *find_window(struct pm_branch_counter *counter,
								  uint64_t vaddr)
{
	static const struct window unmapped = { 0 };
	for (size_t i = 0; i < PM_MIN(counter->windows_opened, RECENT_WINDOWS); i++) {
		if (vaddr - counter->windows[i].start_vaddr < counter->windows[i].size)
			return &counter->windows[i];
	}
	const struct pm_mapping *mapping = pm_view_find(counter->view, vaddr);
	if (!mapping)
		return &unmapped;
	struct window *window = &counter->windows[counter->windows_opened++ % RECENT_WINDOWS];
	*window = window_in(counter, mapping, vaddr);
	return window;
}

static inline uint64_t place_of(struct pm_branch_counter *counter, struct window *window,
				uint64_t vaddr)
{
	if (PM_UNLIKELY(vaddr - window->start_vaddr >= window->size))
		*window = *find_window(counter, vaddr);
	return (vaddr & window->mask) + window->bias;
}

static inline bool is_wrong_path(uint64_t flags)
{
	return (flags >> PM_BRANCH_SPECULATION_SHIFT & 3) == WRONG_PATH;
}

static size_t first_real_entry(struct pm_branch_counter *counter, const struct pm_sample *sample)
{
	if (pm_sample_branch_count(sample) < 2 || counter->counts_bursts)
		return 0;
	struct pm_branch newest = pm_sample_branch(sample, 0);
	struct pm_branch next = pm_sample_branch(sample, 1);
	if (newest.from_vaddr != next.from_vaddr || newest.to_vaddr != next.to_vaddr ||
	    newest.from_vaddr - newest.to_vaddr <= counter->repeat_stride ||
	    is_wrong_path(newest.flags | next.flags))
		return 0;
	counter->faults[PM_FAULT_REPEATED]++;
	return 1;
}

/** Inlined twice, so that the loop for the host's byte order has no trace of the other. */
__attribute__((always_inline)) static inline void
count_stack(struct pm_branch_counter *counter, const struct pm_sample *sample, bool swap)
{
	const uint8_t *entry =
		sample->branches.bytes + first_real_entry(counter, sample) * PM_BRANCH_ENTRY_SIZE;
	const uint8_t *last =
		sample->branches.bytes + pm_sample_branch_count(sample) * PM_BRANCH_ENTRY_SIZE;
	struct trace *traces = counter->traces.items;
	uint32_t *slots = counter->trace_slots;
	unsigned bits = counter->trace_bits;
	struct window window = counter->windows_opened ? counter->windows[0] : (struct window){ 0 };
	uint64_t weight = counter->stack_weight;
	uint64_t end = NO_RANGE;
	for (; entry < last; entry += PM_BRANCH_ENTRY_SIZE) {
		uint64_t from_vaddr = pm_load_u64(entry, swap);
		uint64_t to_vaddr = pm_load_u64(entry + 8, swap);
		uint64_t flags = pm_load_u64(entry + 16, swap);
		if (swap != PM_HOST_IS_BIG_ENDIAN)
			flags = pm_branch_flags_from_big_endian(flags);
		if (PM_UNLIKELY(!(from_vaddr | to_vaddr)))
			break;
		if (PM_UNLIKELY(is_wrong_path(flags))) {
			counter->faults[PM_FAULT_WRONG_PATH]++;
			continue;
		}
		uint64_t to = place_of(counter, &window, to_vaddr);
		uint64_t from = place_of(counter, &window, from_vaddr);
		uint64_t marked = from | (flags & PM_BRANCH_MISPREDICTED) * MISPREDICTED;
		uint32_t *slot = find_trace(traces, slots, bits, marked, to, end);
		if (PM_UNLIKELY(!*slot)) {
			*slot = (uint32_t)counter->traces.count++;
			traces[*slot] = (struct trace){ marked, to, end };
		}
		traces[*slot].count += weight;
		end = from;
	}
}

static struct pm_error *count_address(struct pm_branch_counter *counter, uint64_t place,
				      uint64_t time_ns)
{
	struct pm_map_entry *entry = pm_map_find(&counter->address_numbers, place);
	if (PM_UNLIKELY(!entry)) {
		PM_TRY(PM_VECTOR_PUSH(&counter->addresses, (struct address){ .place = place }));
		PM_TRY_ALLOC(entry = pm_map_entry(&counter->address_numbers, place));
		entry->number = counter->addresses.count;
	}
	struct address *address = &counter->addresses.items[entry->number - 1];
	address->count += counter->weight;
	address->first_ns = pm_earliest_ns(address->first_ns, time_ns);
	return NULL;
}

void pm_branch_counter_set_weight(struct pm_branch_counter *counter, uint64_t weight)
{
	counter->weight = counter->stack_weight = weight;
}

void pm_branch_counter_expect_bursts(struct pm_branch_counter *counter, uint64_t stack_weight)
{
	counter->counts_bursts = true;
	counter->stack_weight = stack_weight;
}

struct pm_error *pm_branch_counter_add(struct pm_branch_counter *counter,
				       const struct pm_view *view, const struct pm_sample *sample,
				       bool with_branches)
{
	size_t entries = with_branches ? pm_sample_branch_count(sample) : 0;
	PM_TRY(make_room(counter, entries));
	counter->samples += counter->weight;
	counter->plain_samples +=
		entries || (with_branches && counter->counts_bursts) ? 0 : counter->weight;
	if (sample->mode == PM_MODE_HYPERVISOR || pm_mode_is_guest(sample->mode) != view->is_guest)
		return count_address(counter, 0, sample->who.time_ns);
	counter->view = view;
	if (counter->view_serial != view->serial)
		counter->windows_opened = 0;
	counter->view_serial = view->serial;
	if (sample->ip) {
		struct window window = { 0 };
		uint64_t place = place_of(counter, &window, sample->ip);
		PM_TRY(count_address(counter, place, sample->who.time_ns));
	}
	if (entries && sample->branches.swap)
		count_stack(counter, sample, true);
	else if (entries)
		count_stack(counter, sample, false);
	return PM_MOVE(counter->error);
}
