/*
 * Counts keys of two words, for one thread. A large program's table is not in the core's cache, so
 * a key first waits in a queue while its slot is fetched.
 */
#ifndef PM_PIPELINE_PLACE_COUNTS_H
#define PM_PIPELINE_PLACE_COUNTS_H

#include "base/error.h"

#define PM_PLACE_QUEUE 128

struct pm_place_count {
	uint64_t key[2];
	uint64_t count; /* 0 in a free slot */
	uint64_t first_ns;
};

struct pm_waiting_count {
	uint64_t key[2];
	uint64_t count;
	struct pm_place_count *home;
};

/** Start from pm_place_counts_init(). */
struct pm_place_counts {
	struct pm_place_count *slots;
	void *memory;
	unsigned bits;
	bool is_timed; /* the second word is a time, of which only the earliest is kept */
	size_t count;
	struct pm_waiting_count *next; /* in `waiting` */
	struct pm_waiting_count waiting[PM_PLACE_QUEUE];
};

struct pm_error *pm_place_counts_init(struct pm_place_counts *counts, bool is_timed);
void pm_place_counts_fini(struct pm_place_counts *counts);

/** Counts what waits. After that the slots may be read. */
struct pm_error *pm_place_counts_settle(struct pm_place_counts *counts);
void pm_place_counts_clear(struct pm_place_counts *counts);
/** Whether it should be cleared. It has room for thousands more. */
bool pm_place_counts_is_full(const struct pm_place_counts *counts);

/** How many more may wait. */
static inline size_t pm_place_counts_room(const struct pm_place_counts *counts)
{
	return (size_t)(counts->waiting + PM_PLACE_QUEUE - counts->next);
}

/** A copy of what adding takes, which a loop can keep in registers. It then stores `next` back. */
struct pm_place_queue {
	struct pm_waiting_count *next;
	struct pm_place_count *slots;
	unsigned shift;
};

static inline struct pm_place_queue pm_place_queue_of(const struct pm_place_counts *counts)
{
	return (struct pm_place_queue){ counts->next, counts->slots, 64 - counts->bits };
}

static inline struct pm_place_count *pm_place_home(const struct pm_place_queue *queue,
						   uint64_t first, uint64_t second)
{
	uint64_t hash =
		first * UINT64_C(0x9e3779b97f4a7c15) + second * UINT64_C(0xc2b2ae3d27d4eb4f);
	return &queue->slots[hash >> queue->shift];
}

/** The queue has room. */
static PM_ALWAYS_INLINE void pm_place_queue_add(struct pm_place_queue *queue, uint64_t first,
						uint64_t second, uint64_t count, bool is_timed)
{
	struct pm_place_count *home = pm_place_home(queue, first, is_timed ? 0 : second);
	pm_prefetch(home);
	*queue->next++ = (struct pm_waiting_count){ { first, second }, count, home };
}

#define PM_PLACE_COUNTS_EACH(slot, counts)                                   \
	for (const struct pm_place_count *slot = (counts)->slots;            \
	     slot < (counts)->slots + ((size_t)1 << (counts)->bits); slot++) \
		if (slot->count)

#endif
