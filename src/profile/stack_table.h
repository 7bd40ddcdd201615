/*
 * The distinct stacks of a profile, each with a dense id and a count. Most stacks differ from
 * others only in their leaf or their thread, so each distinct list of callers is kept once, with an
 * id of its own. Many threads can add at once, but none may read meanwhile.
 */
#ifndef PM_PROFILE_STACK_TABLE_H
#define PM_PROFILE_STACK_TABLE_H

#include "base/interner.h"

/* The leaf of a stack without any frame. */
#define PM_NO_LOCATION UINT32_MAX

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

struct pm_stack_row {
	uint32_t event;
	uint32_t labels;  /* an id in `label_sets` */
	uint32_t leaf;	  /* a location */
	uint32_t callers; /* an id in `caller_lists` */
};

static inline uint32_t pm_stack_row_hash(const struct pm_stack_row *row)
{
	return (uint32_t)pm_hash_pair((uint64_t)row->labels << 32 | row->event,
				      (uint64_t)row->callers << 32 | row->leaf);
}

typedef PM_VECTOR(struct pm_interned) pm_caller_lists;
typedef PM_VECTOR(struct pm_stack_row) pm_stack_rows;
typedef PM_VECTOR(struct pm_stack_count) pm_stack_counts;

/** Parts of a profile, by id. The table owns the bytes of the lists. */
struct pm_stack_store {
	struct pm_stack_table *table;
	pm_caller_lists *lists;
	pm_stack_rows *rows;
	pm_stack_counts *counts;
};

struct pm_error *pm_stack_table_new(struct pm_stack_table **out);
void pm_stack_table_free(struct pm_stack_table *table);
PM_DEFINE_AUTO(pm_stack_table, pm_stack_table_free)

/** Either lists of callers, or rows with their counts. */
struct pm_stack_batch {
	size_t count;		/* at most UINT16_MAX */
	const uint32_t *hashes; /* by pm_hash_bytes() or pm_stack_row_hash() */
	uint32_t *ids;		/* gets that of each */
	const struct pm_interned *lists;
	const struct pm_stack_row *rows;
	const struct pm_stack_count *counts;
};

/** Threads that add at the same time each give a @worker of their own, below PM_MAX_JOBS. */
struct pm_error *pm_stack_table_add(struct pm_stack_store store, unsigned worker,
				    const struct pm_stack_batch *batch);
/** The same for a batch of one, while no other thread adds. */
struct pm_error *pm_stack_table_add_one(struct pm_stack_store store,
					const struct pm_stack_batch *batch);

#endif
