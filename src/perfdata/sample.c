#include "perfdata/sample.h"

#include "perfdata/off_cpu.h"

#define ABI_MASK 3
#define ABI_HAS_VECTORS 4
#define SAMPLE_HALF 192
#define TAIL_FIELDS                                                                                \
	(PM_SAMPLE_REGS_USER | PM_SAMPLE_STACK_USER | PM_SAMPLE_WEIGHT | PM_SAMPLE_WEIGHT_STRUCT | \
	 PM_SAMPLE_DATA_SRC | PM_SAMPLE_TRANSACTION | PM_SAMPLE_REGS_INTR | PM_SAMPLE_PHYS_ADDR |  \
	 PM_SAMPLE_CGROUP | PM_SAMPLE_DATA_PAGE_SIZE | PM_SAMPLE_CODE_PAGE_SIZE | PM_SAMPLE_AUX)

static inline uint64_t word_if(struct pm_cursor *cursor, uint64_t present, uint64_t field)
{
	return present & field ? pm_cursor_u64(cursor) : 0;
}

static inline uint64_t next_word(const uint8_t **at, bool swap)
{
	*at += 8;
	return pm_load_u64(*at - 8, swap);
}

static inline struct pm_words take_words(struct pm_cursor *cursor, uint64_t count)
{
	const uint8_t *bytes = pm_cursor_array(cursor, count, 8);
	return (struct pm_words){ bytes, bytes ? count : 0, cursor->swap };
}

static inline struct pm_bytes take_bytes(struct pm_cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = pm_cursor_bytes(cursor, size);
	return (struct pm_bytes){ bytes, bytes ? size : 0 };
}

static size_t words_per_counter(uint64_t format)
{
	return 1 + (size_t)__builtin_popcountll(format & (PM_READ_ID | PM_READ_LOST));
}

struct pm_counters pm_counters_decode(struct pm_cursor *cursor, uint64_t format)
{
	struct pm_counters counters = { .format = format };
	struct pm_cursor start = *cursor;
	uint64_t first_word = pm_cursor_u64(cursor);
	counters.time_enabled_ns = word_if(cursor, format, PM_READ_TIME_ENABLED);
	counters.time_running_ns = word_if(cursor, format, PM_READ_TIME_RUNNING);
	if (format & PM_READ_GROUP) {
		counters.words = take_words(
			cursor, pm_saturating_multiply(first_word, words_per_counter(format)));
		counters.count = cursor->overrun ? 0 : first_word;
		return counters;
	}
	/* A lone counter has the times between its value and its id. */
	take_words(cursor, words_per_counter(format) - 1);
	counters.words = take_words(&start, (cursor->position - start.position) / 8);
	counters.count = !cursor->overrun;
	return counters;
}

struct pm_counter pm_counters_at(const struct pm_counters *counters, size_t index)
{
	size_t stride = words_per_counter(counters->format);
	bool is_group = counters->format & PM_READ_GROUP;
	size_t at = is_group ? index * stride + 1 : counters->words.count - (stride - 1);
	struct pm_counter counter = { .value = pm_words_at(&counters->words, index * stride) };
	if (counters->format & PM_READ_ID)
		counter.id = pm_words_at(&counters->words, at++);
	if (counters->format & PM_READ_LOST)
		counter.lost = pm_words_at(&counters->words, at);
	return counter;
}

uint64_t pm_branch_flags_from_big_endian(uint64_t flags)
{
	static const uint8_t widths[] = { 1, 1, 1, 1, 16, 4, 2, 4, 3, 31 };
	uint64_t converted = 0;
	unsigned position = 0;
	for (size_t i = 0; i < PM_COUNTOF(widths); position += widths[i++]) {
		uint64_t field =
			(flags >> (64 - position - widths[i])) & ((UINT64_C(1) << widths[i]) - 1);
		converted |= field << position;
	}
	return converted;
}

static struct pm_registers take_registers(struct pm_cursor *cursor, uint64_t mask)
{
	uint64_t abi = pm_cursor_u64(cursor);
	struct pm_registers registers = { .abi = (enum pm_register_abi)(abi & ABI_MASK),
					  .mask = mask };
	if (registers.abi != PM_ABI_NONE)
		registers.values = take_words(cursor, (uint64_t)__builtin_popcountll(mask));
	if (abi & ABI_HAS_VECTORS) {
		uint64_t shape[4];
		for (size_t i = 0; i < PM_COUNTOF(shape); i++)
			shape[i] = pm_cursor_u64(cursor);
		take_words(cursor, pm_saturating_multiply(shape[0], shape[1]));
		take_words(cursor, pm_saturating_multiply(shape[2], shape[3]));
	}
	return registers;
}

static void take_user_stack(struct pm_cursor *cursor, struct pm_sample *sample)
{
	uint64_t capacity = pm_cursor_u64(cursor);
	if (!capacity)
		return;
	sample->user_stack = take_bytes(cursor, capacity);
	sample->user_stack_capacity = sample->user_stack.size;
	uint64_t valid = pm_cursor_u64(cursor);
	sample->user_stack.size = PM_MIN(sample->user_stack.size, valid);
}

/** The fields after the branch stack. Their order is not that of their bits. */
static void take_tail(struct pm_cursor *cursor, const struct pm_attr *attr,
		      struct pm_sample *sample)
{
	uint64_t fields = attr->sample_type;
	if (fields & PM_SAMPLE_REGS_USER)
		sample->user_registers = take_registers(cursor, attr->user_register_mask);
	if (fields & PM_SAMPLE_STACK_USER)
		take_user_stack(cursor, sample);
	sample->weight = word_if(cursor, fields, PM_SAMPLE_WEIGHT | PM_SAMPLE_WEIGHT_STRUCT);
	sample->data_source = word_if(cursor, fields, PM_SAMPLE_DATA_SRC);
	sample->transaction = word_if(cursor, fields, PM_SAMPLE_TRANSACTION);
	if (fields & PM_SAMPLE_REGS_INTR)
		sample->interrupt_registers = take_registers(cursor, attr->interrupt_register_mask);
	sample->physical_address = word_if(cursor, fields, PM_SAMPLE_PHYS_ADDR);
	sample->cgroup = word_if(cursor, fields, PM_SAMPLE_CGROUP);
	sample->data_page_size = word_if(cursor, fields, PM_SAMPLE_DATA_PAGE_SIZE);
	sample->code_page_size = word_if(cursor, fields, PM_SAMPLE_CODE_PAGE_SIZE);
	if (fields & PM_SAMPLE_AUX)
		sample->aux = take_bytes(cursor, pm_cursor_u64(cursor));
}

/** With no branch data the kernel leaves the hardware index out; only the size can tell. */
static bool lacks_hardware_index(struct pm_cursor cursor, const struct pm_attr *attr)
{
	struct pm_sample scratch = { 0 };
	take_tail(&cursor, attr, &scratch);
	return !cursor.overrun && cursor.position == cursor.size;
}

static PM_ALWAYS_INLINE void take_branches(struct pm_cursor *cursor, const struct pm_event *event,
					   struct pm_sample *sample)
{
	uint64_t count = pm_cursor_u64(cursor);
	if ((event->attr.branch_sample_type & PM_BRANCH_HW_INDEX) &&
	    (count || !lacks_hardware_index(*cursor, &event->attr)))
		sample->branch_hardware_index = pm_cursor_u64(cursor);
	sample->branches = take_words(cursor, pm_saturating_multiply(count, 3));
	if (event->has_branch_counters)
		sample->branch_counters = take_words(cursor, count);
}

/** The fields up to the period, which are all there. */
static PM_ALWAYS_INLINE void take_head(const struct pm_record *record, struct pm_sample *out)
{
	const uint64_t fields = record->event->attr.sample_type;
	const bool swap = record->swap;
	const uint8_t *at = record->bytes + PM_RECORD_HEADER_SIZE;
	if (fields & PM_SAMPLE_IDENTIFIER)
		out->who.id = next_word(&at, swap);
	if (fields & PM_SAMPLE_IP)
		out->ip = next_word(&at, swap);
	if (fields & PM_SAMPLE_TID) {
		out->who.pid = (int32_t)pm_load_u32(at, swap);
		out->who.tid = (int32_t)pm_load_u32(at + 4, swap);
		at += 8;
	}
	if (fields & PM_SAMPLE_TIME)
		out->who.time_ns = next_word(&at, swap);
	if (fields & PM_SAMPLE_ADDR)
		out->data_vaddr = next_word(&at, swap);
	if (fields & PM_SAMPLE_ID)
		out->who.id = next_word(&at, swap);
	if (fields & PM_SAMPLE_STREAM_ID)
		out->who.stream_id = next_word(&at, swap);
	if (fields & PM_SAMPLE_CPU) {
		out->who.cpu = (int32_t)pm_load_u32(at, swap);
		at += 8;
	}
	out->period = fields & PM_SAMPLE_PERIOD ? next_word(&at, swap) :
						  pm_event_default_period(record->event);
}

/** For an off-CPU sample. Its ids and period are right already: see pm_off_cpu_restate(). */
static bool take_wait(const struct pm_record *record, struct pm_sample *out)
{
	struct pm_off_cpu_wait wait;
	if (!pm_off_cpu_decode(record, &wait))
		return false;
	out->callchain = wait.callchain;
	out->cgroup = wait.cgroup;
	return true;
}

/* The rarer fields get a copy of the cursor, which lets the original stay in registers. */
bool pm_sample_decode(const struct pm_record *record, struct pm_sample *out)
{
	/* In halves, or the compiler picks a string instruction, which is slow to start. */
	static const struct pm_sample empty = { .who = { .pid = -1, .tid = -1, .cpu = -1 } };
	const struct pm_event *event = record->event;
	const uint64_t fields = event->attr.sample_type;
	memcpy(out, &empty, SAMPLE_HALF);
	memcpy((char *)out + SAMPLE_HALF, (const char *)&empty + SAMPLE_HALF,
	       sizeof(empty) - SAMPLE_HALF);
	out->mode = pm_record_mode(record);
	if (record->size < event->fixed_size)
		return false;
	take_head(record, out);
	struct pm_cursor cursor = pm_cursor_over(record->bytes, record->size, record->swap);
	cursor.position = event->fixed_size;
	if (PM_UNLIKELY(fields & PM_SAMPLE_READ)) {
		struct pm_cursor copy = cursor;
		out->counters = pm_counters_decode(&copy, event->attr.read_format);
		cursor = copy;
	}
	if (fields & PM_SAMPLE_CALLCHAIN)
		out->callchain = take_words(&cursor, pm_cursor_u64(&cursor));
	if (fields & PM_SAMPLE_RAW) {
		out->raw = take_bytes(&cursor, pm_cursor_u32(&cursor));
		if (pm_event_has_raw_waits(event))
			return take_wait(record, out);
	}
	if (fields & PM_SAMPLE_BRANCH_STACK)
		take_branches(&cursor, event, out);
	if (!(fields & TAIL_FIELDS))
		return !cursor.overrun;
	struct pm_cursor copy = cursor;
	take_tail(&copy, &event->attr, out);
	return !copy.overrun;
}

bool pm_sample_decode_again(const struct pm_record *record, struct pm_sample *sample)
{
	const struct pm_event *event = record->event;
	const uint64_t fields = event->attr.sample_type;
	if ((fields & (TAIL_FIELDS | PM_SAMPLE_READ | PM_SAMPLE_RAW)) ||
	    record->size < event->fixed_size)
		return pm_sample_decode(record, sample);
	sample->mode = pm_record_mode(record);
	take_head(record, sample);
	if (!(fields & PM_SAMPLE_BRANCH_STACK))
		return !event->chain_at || pm_sample_chain(record, &sample->callchain);
	struct pm_cursor cursor = pm_cursor_over(record->bytes, record->size, record->swap);
	cursor.position = event->fixed_size;
	if (fields & PM_SAMPLE_CALLCHAIN)
		sample->callchain = take_words(&cursor, pm_cursor_u64(&cursor));
	sample->branch_hardware_index = 0;
	take_branches(&cursor, event, sample);
	return !cursor.overrun;
}

bool pm_sample_cookie(const struct pm_record *record, uint64_t *out)
{
	const struct pm_event *event = record->event;
	if (!pm_event_samples(event, PM_SAMPLE_CALLCHAIN))
		return false;
	struct pm_cursor cursor = pm_cursor_over(record->bytes, record->size, record->swap);
	pm_cursor_skip(&cursor, event->fixed_size);
	if (PM_UNLIKELY(pm_event_samples(event, PM_SAMPLE_READ))) {
		struct pm_cursor copy = cursor; /* lets the original stay in registers */
		pm_counters_decode(&copy, event->attr.read_format);
		cursor = copy;
	}
	struct pm_words chain = take_words(&cursor, pm_cursor_u64(&cursor));
	if (!pm_chain_is_deferred(&chain))
		return false;
	*out = pm_words_at(&chain, chain.count - 1);
	return true;
}

bool pm_sample_is_plain(const struct pm_record *record)
{
	const struct pm_event *event = record->event;
	uint64_t cookie;
	return record->type == PM_RECORD_SAMPLE && event->tid_at &&
	       event->tid_at + 8U <= record->size && !pm_mode_is_guest(pm_record_mode(record)) &&
	       !pm_event_samples(event, PM_SAMPLE_READ) && !pm_event_has_raw_waits(event) &&
	       !pm_sample_cookie(record, &cookie);
}
