/*
 * The distinct stacks of a profile, each with a dense id and a count. Its index is split by hash
 * into shards with a lock each, so that many threads can add at once. None may read meanwhile.
 */
#ifndef PM_PROFILE_STACK_TABLE_H
#define PM_PROFILE_STACK_TABLE_H

#include "base/interner.h"

struct pm_stack_count {
	uint64_t samples;
	uint64_t period_sum;
};

static inline void pm_count_add(struct pm_stack_count *sum, struct pm_stack_count part)
{
	sum->samples = pm_saturating_add(sum->samples, part.samples);
	sum->period_sum = pm_saturating_add(sum->period_sum, part.period_sum);
}

static inline struct pm_stack_count pm_count_times(struct pm_stack_count count, uint64_t weight)
{
	return (struct pm_stack_count){ pm_saturating_multiply(count.samples, weight),
					pm_saturating_multiply(count.period_sum, weight) };
}

typedef PM_VECTOR(struct pm_interned) pm_stack_keys;
typedef PM_VECTOR(struct pm_stack_count) pm_stack_counts;

/** Parts of a profile, by id. The table owns the bytes of the keys. */
struct pm_stack_rows {
	struct pm_stack_table *table;
	pm_stack_keys *keys;
	pm_stack_counts *counts;
};

struct pm_error *pm_stack_table_new(struct pm_stack_table **out);
void pm_stack_table_free(struct pm_stack_table *table);
PM_DEFINE_AUTO(pm_stack_table, pm_stack_table_free)

struct pm_hashed_key {
	const void *bytes;
	uint32_t size;
	uint32_t hash;
};

/** @size is below 4 GiB. */
static inline struct pm_hashed_key pm_hashed_key_of(const void *bytes, size_t size)
{
	return (struct pm_hashed_key){ bytes, (uint32_t)size,
				       (uint32_t)pm_hash_bytes(bytes, size) };
}

struct pm_counted_stacks {
	const struct pm_hashed_key *keys;
	const struct pm_stack_count *counts;
	uint32_t *ids; /* gets that of each */
	size_t count;
};

/** Threads that add at the same time each give a @worker of their own, below PM_MAX_JOBS. */
struct pm_error *pm_stack_table_add(struct pm_stack_rows rows, unsigned worker,
				    const struct pm_counted_stacks *stacks);
/** The same for one stack, while no other thread adds. */
struct pm_error *pm_stack_table_add_one(struct pm_stack_rows rows,
					const struct pm_counted_stacks *stack);

#endif
