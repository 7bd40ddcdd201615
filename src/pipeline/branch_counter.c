#include "pipeline/branch_counter.h"

#include "base/map.h"
#include "base/parallel.h"
#include "object/kernel/addresses.h"
#include "pipeline/place_counts.h"

/*
 * A place is a module and an offset in one word: the low half of the offset, below the number of a
 * segment, which stands for the module and the high half. Segment 0 is "no mapping".
 */
#define SEGMENT_BYTES (UINT64_C(1) << 32)
#define SEGMENT_BITS 21
#define MAX_SEGMENTS (UINT64_C(1) << SEGMENT_BITS)

/*
 * A *trace* is a branch, and where the code that followed it ended. The first word of its key has
 * the low halves of the branch's places. The second has that of the end, below the one segment of
 * all three, and these flags.
 */
#define MISPREDICTED (UINT64_C(1) << 63)
#define NO_RANGE (UINT64_C(1) << 62) /* there is no end; this also stands for its place */
#define CROSSING (UINT64_C(1) << 61) /* in place of the segment, the number of a crossing */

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

struct trace {
	uint64_t from;
	uint64_t to;
	uint64_t end;
	bool is_mispredicted;
};

struct pm_branch_counter {
	struct pm_branch_tally *tally;
	uint64_t repeat_stride;
	uint64_t weight;
	uint64_t stack_weight;
	bool counts_bursts;
	struct pm_error *error; /* of a slow path, picked up once for each sample */

	struct pm_place_counts traces;
	struct pm_place_counts addresses;

	const struct pm_view *view;
	uint64_t view_layout;
	struct window window; /* of the last address */
	struct window windows[RECENT_WINDOWS];
	size_t windows_opened; /* in this view */
	struct pm_map segment_numbers;
	PM_VECTOR(struct segment) segments;
	/* The three segments of the traces that lie in more than one, in a word each. */
	struct pm_map crossing_numbers; /* from 1 */
	PM_VECTOR(uint64_t) crossings;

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
	PM_TRY(pm_place_counts_init(&counter->traces, false));
	PM_TRY(pm_place_counts_init(&counter->addresses, true));
	PM_TRY(PM_VECTOR_RESIZE(&counter->segments, 1));
	*out = PM_MOVE(counter);
	return NULL;
}

void pm_branch_counter_free(struct pm_branch_counter *counter)
{
	if (!counter)
		return;
	pm_error_free(counter->error);
	pm_place_counts_fini(&counter->traces);
	pm_place_counts_fini(&counter->addresses);
	pm_map_fini(&counter->segment_numbers);
	PM_VECTOR_FINI(&counter->segments);
	pm_map_fini(&counter->crossing_numbers);
	PM_VECTOR_FINI(&counter->crossings);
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
	struct segment segment = counter->segments.items[place / SEGMENT_BYTES];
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

static uint64_t place_in(uint64_t segment, uint64_t low_half)
{
	return segment % MAX_SEGMENTS * SEGMENT_BYTES + low_half % SEGMENT_BYTES;
}

static uint64_t segments_of(uint64_t from, uint64_t to, uint64_t end)
{
	return (from << SEGMENT_BITS | to) << SEGMENT_BITS | end;
}

static struct trace trace_of(const struct pm_branch_counter *counter, const uint64_t *key)
{
	uint64_t number = key[1] % CROSSING / SEGMENT_BYTES;
	uint64_t segments = key[1] & CROSSING ? counter->crossings.items[number - 1] :
						segments_of(number, number, number);
	return (struct trace){ place_in(segments >> 2 * SEGMENT_BITS, key[0] / SEGMENT_BYTES),
			       place_in(segments >> SEGMENT_BITS, key[0]),
			       key[1] & NO_RANGE ? NO_RANGE : place_in(segments, key[1]),
			       key[1] & MISPREDICTED };
}

/** Either entry around a faulty range may be the wrong one, so its branch is dropped too. */
static struct pm_error *tally_trace(struct pm_branch_counter *counter,
				    const struct pm_place_count *slot, enum pm_count_kind kind,
				    struct pm_count_table *table)
{
	const struct trace trace = trace_of(counter, slot->key);
	struct segment to = locate(counter, trace.to);
	bool has_range = trace.end != NO_RANGE && has_offsets(to.module);
	struct segment end = has_range ? locate(counter, trace.end) : to;
	enum pm_branch_fault fault = range_fault(to, end);
	if (fault != PM_FAULT_KINDS) {
		if (kind == PM_COUNT_RANGE)
			counter->faults[fault] += slot->count;
		return NULL;
	}
	if (kind == PM_COUNT_RANGE) {
		struct pm_code_count range = count_between(to, end, has_range ? slot->count : 0);
		return pm_count_table_add(table, &range);
	}
	struct pm_code_count branch = count_between(locate(counter, trace.from), to, slot->count);
	branch.newest = trace.end == NO_RANGE ? slot->count : 0;
	branch.mispredicted = trace.is_mispredicted ? slot->count : 0;
	return pm_count_table_add(table, &branch);
}

static struct pm_error *tally_traces(struct pm_branch_counter *counter, enum pm_count_kind kind,
				     struct pm_count_table *table)
{
	PM_TRY(pm_count_table_reserve(table, counter->traces.count));
	PM_PLACE_COUNTS_EACH(trace, &counter->traces)
		PM_TRY(tally_trace(counter, trace, kind, table));
	return NULL;
}

static struct pm_error *tally_addresses(const struct pm_branch_counter *counter,
					struct pm_count_table *table)
{
	PM_TRY(pm_count_table_reserve(table, counter->addresses.count));
	PM_PLACE_COUNTS_EACH(address, &counter->addresses) {
		struct segment place = locate(counter, address->key[0]);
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
	PM_TRY(pm_place_counts_settle(&counter->traces));
	PM_TRY(pm_place_counts_settle(&counter->addresses));
	struct pm_error *error = PM_LOCKED(&counter->tally->lock, tally_all(counter, jobs));
	pm_place_counts_clear(&counter->traces);
	pm_place_counts_clear(&counter->addresses);
	pm_map_fini(&counter->crossing_numbers);
	counter->crossings.count = 0;
	memset(counter->faults, 0, sizeof(counter->faults));
	counter->samples = counter->plain_samples = 0;
	return error;
}

/** Empties the queue of @counts, which are the counter's. */
static struct pm_error *make_room(struct pm_branch_counter *counter, struct pm_place_counts *counts)
{
	PM_TRY(pm_place_counts_settle(counts));
	bool is_full = pm_place_counts_is_full(&counter->traces) ||
		       counter->addresses.count >= MAX_ADDRESSES;
	return is_full ? pm_branch_counter_flush(counter, 1) : NULL;
}

static struct pm_error *find_segment(struct pm_branch_counter *counter, struct segment segment,
				     uint64_t *out_place)
{
	uint64_t key = segment.offset | segment.module->index;
	struct pm_map_entry *entry = pm_map_entry(&counter->segment_numbers, key);
	PM_TRY_ALLOC(entry);
	if (!entry->number && counter->segments.count == MAX_SEGMENTS)
		return pm_error_new(PM_ELIMIT, "branches in more than %u mapped files",
				    (unsigned)MAX_SEGMENTS - 1);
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

static inline uint64_t place_of(struct pm_branch_counter *counter, uint64_t vaddr)
{
	struct window *window = &counter->window;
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

/** The queue has room. */
static struct pm_error *add_trace(struct pm_branch_counter *counter, struct trace trace)
{
	uint64_t number = trace.to / SEGMENT_BYTES;
	uint64_t last = trace.end == NO_RANGE ? number : trace.end / SEGMENT_BYTES;
	uint64_t flags = trace.is_mispredicted * MISPREDICTED | (trace.end & NO_RANGE);
	if (trace.from / SEGMENT_BYTES != number || last != number) {
		uint64_t segments = segments_of(trace.from / SEGMENT_BYTES, number, last);
		struct pm_map_entry *entry = pm_map_find(&counter->crossing_numbers, segments);
		if (!entry) {
			PM_TRY(PM_VECTOR_PUSH(&counter->crossings, segments));
			PM_TRY_ALLOC(entry = pm_map_entry(&counter->crossing_numbers, segments));
			entry->number = counter->crossings.count;
		}
		number = entry->number;
		flags |= CROSSING;
	}
	struct pm_place_queue queue = pm_place_queue_of(&counter->traces);
	pm_place_queue_add(&queue, trace.from * SEGMENT_BYTES + trace.to % SEGMENT_BYTES,
			   flags | number * SEGMENT_BYTES | trace.end % SEGMENT_BYTES,
			   counter->stack_weight, false);
	counter->traces.next = queue.next;
	return NULL;
}

/**
 * The same for as many entries from @first up to @stop as lie in the last window, as nearly all do.
 * Returns the first that does not, and moves *@end on.
 */
static inline size_t add_plain_traces(struct pm_branch_counter *counter,
				      const struct pm_sample *sample, size_t first, size_t stop,
				      uint64_t *end)
{
	const struct window *window = &counter->window;
	const uint64_t start_vaddr = window->start_vaddr;
	const uint64_t size = window->size;
	const uint64_t start = start_vaddr + window->bias;
	const uint64_t segment = start - start % SEGMENT_BYTES;
	if (sample->branches.swap || PM_HOST_IS_BIG_ENDIAN || !window->mask || !start_vaddr ||
	    (*end != NO_RANGE && *end - segment >= SEGMENT_BYTES))
		return first;
	const uint64_t both_starts = start % SEGMENT_BYTES * (SEGMENT_BYTES + 1);
	const uint64_t weight = counter->stack_weight;
	const uint8_t *entry = sample->branches.bytes + first * PM_BRANCH_ENTRY_SIZE;
	const uint8_t *last = sample->branches.bytes + stop * PM_BRANCH_ENTRY_SIZE;
	struct pm_place_queue queue = pm_place_queue_of(&counter->traces);
	uint64_t word = *end | segment;
	for (; entry < last; entry += PM_BRANCH_ENTRY_SIZE) {
		uint64_t from = pm_load_u64(entry, false) - start_vaddr;
		uint64_t to = pm_load_u64(entry + 8, false) - start_vaddr;
		uint64_t flags = pm_load_u64(entry + 16, false);
		if (PM_UNLIKELY(from >= size || to >= size || is_wrong_path(flags)))
			break;
		pm_place_queue_add(&queue, from * SEGMENT_BYTES + to + both_starts,
				   word | (flags & PM_BRANCH_MISPREDICTED) * MISPREDICTED, weight,
				   false);
		word = start + from;
	}
	size_t count = (size_t)(queue.next - counter->traces.next);
	counter->traces.next = queue.next;
	*end = count ? word : *end;
	return first + count;
}

static struct pm_error *count_stack(struct pm_branch_counter *counter,
				    const struct pm_sample *sample)
{
	size_t count = pm_sample_branch_count(sample);
	uint64_t end = NO_RANGE;
	for (size_t i = first_real_entry(counter, sample); i < count;) {
		if (pm_place_counts_room(&counter->traces) < PM_MIN(count - i, PM_PLACE_QUEUE))
			PM_TRY(make_room(counter, &counter->traces));
		size_t stop = PM_MIN(count, i + PM_PLACE_QUEUE);
		i = add_plain_traces(counter, sample, i, stop, &end);
		if (i == stop)
			continue;
		struct pm_branch branch = pm_sample_branch(sample, i++);
		if (!(branch.from_vaddr | branch.to_vaddr))
			break;
		if (is_wrong_path(branch.flags)) {
			counter->faults[PM_FAULT_WRONG_PATH]++;
			continue;
		}
		uint64_t to = place_of(counter, branch.to_vaddr);
		uint64_t from = place_of(counter, branch.from_vaddr);
		PM_TRY(add_trace(counter, (struct trace){ from, to, end,
							  branch.flags & PM_BRANCH_MISPREDICTED }));
		end = from;
	}
	return NULL;
}

static inline struct pm_error *count_address(struct pm_branch_counter *counter, uint64_t place,
					     uint64_t time_ns)
{
	struct pm_place_counts *addresses = &counter->addresses;
	struct pm_place_queue queue = pm_place_queue_of(addresses);
	pm_place_queue_add(&queue, place, time_ns, counter->weight, true);
	addresses->next = queue.next;
	return pm_place_counts_room(addresses) ? NULL : make_room(counter, addresses);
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
	counter->samples += counter->weight;
	counter->plain_samples +=
		entries || (with_branches && counter->counts_bursts) ? 0 : counter->weight;
	if (sample->mode == PM_MODE_HYPERVISOR || pm_mode_is_guest(sample->mode) != view->is_guest)
		return count_address(counter, 0, sample->who.time_ns);
	counter->view = view;
	if (counter->view_layout != view->layout) {
		counter->view_layout = view->layout;
		counter->windows_opened = 0;
		counter->window = (struct window){ 0 };
	}
	if (sample->ip)
		PM_TRY(count_address(counter, place_of(counter, sample->ip), sample->who.time_ns));
	if (entries)
		PM_TRY(count_stack(counter, sample));
	return PM_MOVE(counter->error);
}
