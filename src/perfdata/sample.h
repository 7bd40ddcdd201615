/* The fields of a SAMPLE record. Arrays stay where they are and are read through accessors. */
#ifndef PM_PERFDATA_SAMPLE_H
#define PM_PERFDATA_SAMPLE_H

#include "perfdata/record.h"

#define PM_BRANCH_ENTRY_SIZE 24

struct pm_bytes {
	const uint8_t *bytes;
	size_t size;
};

enum pm_register_abi { PM_ABI_NONE = 0, PM_ABI_32_BIT = 1, PM_ABI_64_BIT = 2 };

struct pm_registers {
	enum pm_register_abi abi;
	uint64_t mask;
	struct pm_words values; /* one for each bit of the mask, ascending */
};

/** Counter values read with a sample, or in a READ record. */
struct pm_counters {
	uint64_t format; /* enum pm_read_format */
	size_t count;
	uint64_t time_enabled_ns;
	uint64_t time_running_ns;
	struct pm_words words;
};

struct pm_counter {
	uint64_t value;
	uint64_t id;
	uint64_t lost;
};

struct pm_branch {
	uint64_t from_vaddr;
	uint64_t to_vaddr;
	uint64_t flags; /* in the little-endian layout, whatever the file's */
};

enum pm_branch_flag {
	PM_BRANCH_MISPREDICTED = 1 << 0,
	PM_BRANCH_PREDICTED = 1 << 1,
	PM_BRANCH_IN_TRANSACTION = 1 << 2,
	PM_BRANCH_ABORT = 1 << 3,
	PM_BRANCH_CYCLES_SHIFT = 4,	  /* 16 bits */
	PM_BRANCH_TYPE_SHIFT = 20,	  /* 4 bits */
	PM_BRANCH_SPECULATION_SHIFT = 24, /* 2 bits; 1 is the wrong path */
	PM_BRANCH_NEW_TYPE_SHIFT = 26,	  /* 4 bits */
};

#define PM_BRANCH_NOT_TAKEN (UINT64_C(1) << 33)

/** Absent fields are zero, or -1 for pid, tid and cpu. */
struct pm_sample {
	struct pm_record_id who;
	enum pm_cpu_mode mode;
	uint64_t ip;
	uint64_t data_vaddr;
	uint64_t period; /* the event's default where the sample has none */
	struct pm_counters counters;
	struct pm_words callchain; /* leaf first, with context markers */
	struct pm_bytes raw;
	struct pm_words branches; /* three words for each entry, newest first */
	uint64_t branch_hardware_index;
	struct pm_words branch_counters;
	struct pm_registers user_registers;
	struct pm_bytes user_stack; /* the valid part only; private, so it goes into no output */
	size_t user_stack_capacity; /* what the kernel had room for */
	uint64_t weight;
	uint64_t data_source;
	uint64_t transaction;
	struct pm_registers interrupt_registers;
	uint64_t physical_address;
	uint64_t cgroup;
	uint64_t data_page_size;
	uint64_t code_page_size;
	struct pm_bytes aux;
};

/** @record is a sample with an event. False when it is cut short. */
bool pm_sample_decode(const struct pm_record *record, struct pm_sample *out);
/** The same and faster, where @sample holds what was last decoded for that event. */
bool pm_sample_decode_again(const struct pm_record *record, struct pm_sample *sample);
/** Reads counter values in @format at @cursor. */
struct pm_counters pm_counters_decode(struct pm_cursor *cursor, uint64_t format);
struct pm_counter pm_counters_at(const struct pm_counters *counters, size_t index);

static inline size_t pm_sample_branch_count(const struct pm_sample *sample)
{
	return sample->branches.count / 3;
}

uint64_t pm_branch_flags_from_big_endian(uint64_t flags);

static inline struct pm_branch pm_sample_branch(const struct pm_sample *sample, size_t index)
{
	const struct pm_words *words = &sample->branches;
	uint64_t flags = pm_words_at(words, 3 * index + 2);
	if (PM_UNLIKELY(words->swap != PM_HOST_IS_BIG_ENDIAN))
		flags = pm_branch_flags_from_big_endian(flags);
	return (struct pm_branch){ pm_words_at(words, 3 * index), pm_words_at(words, 3 * index + 1),
				   flags };
}

/** The register that perf numbers @number. False when it was not sampled. */
static inline bool pm_registers_get(const struct pm_registers *registers, unsigned number,
				    uint64_t *out)
{
	if (registers->abi == PM_ABI_NONE || number >= 64 || !((registers->mask >> number) & 1))
		return false;
	uint64_t below = registers->mask & ((UINT64_C(1) << number) - 1);
	*out = pm_words_at(&registers->values, (size_t)__builtin_popcountll(below));
	return true;
}

/** Finds the chain of a sample whose event has a `chain_at`, without decoding the rest. */
static inline bool pm_sample_chain(const struct pm_record *record, struct pm_words *out)
{
	size_t at = record->event->chain_at;
	if (!at || at + 8 > record->size)
		return false;
	*out = (struct pm_words){ record->bytes + at + 8,
				  pm_load_u64(record->bytes + at, record->swap), record->swap };
	return out->count <= (record->size - at - 8) / 8;
}

/** Whether @chain ends in a cookie, under which its user frames come later. */
static inline bool pm_chain_is_deferred(const struct pm_words *chain)
{
	return chain->count >= 2 &&
	       pm_words_at(chain, chain->count - 2) == PM_CONTEXT_USER_DEFERRED;
}

/** Whether the sample's chain is deferred, and then its cookie. */
bool pm_sample_cookie(const struct pm_record *record, uint64_t *out);
/** Whether a record with an event is a sample that needs nothing but the view of a host's thread.
 */
bool pm_sample_is_plain(const struct pm_record *record);

#endif
