#include "pipeline/place_counts.h"

#include "base/memory.h"

#define FIRST_BITS 9
#define MAX_BITS 18
#define CACHE_LINE 64

static struct pm_error *allocate(struct pm_place_counts *counts, unsigned bits)
{
	size_t spare = CACHE_LINE / sizeof(*counts->slots);
	char *memory = pm_memory_table(((size_t)1 << bits) + spare, sizeof(*counts->slots));
	PM_TRY_ALLOC(counts->memory = memory);
	counts->slots = (void *)(memory + -(uintptr_t)memory % CACHE_LINE);
	counts->bits = bits;
	return NULL;
}

struct pm_error *pm_place_counts_init(struct pm_place_counts *counts, bool is_timed)
{
	counts->is_timed = is_timed;
	counts->count = 0;
	counts->next = counts->waiting;
	return allocate(counts, FIRST_BITS);
}

void pm_place_counts_fini(struct pm_place_counts *counts)
{
	free(PM_MOVE(counts->memory));
}

/** The slot of the key, or the free one where it belongs. */
static inline struct pm_place_count *find(const struct pm_place_counts *counts,
					  struct pm_place_count *slot, uint64_t first,
					  uint64_t second)
{
	while (PM_UNLIKELY(slot->key[0] != first || slot->key[1] != second) && slot->count)
		slot = &counts->slots[(size_t)(slot + 1 - counts->slots) &
				      (((size_t)1 << counts->bits) - 1)];
	return slot;
}

static struct pm_error *grow(struct pm_place_counts *counts)
{
	const struct {
		const struct pm_place_count *slots;
		unsigned bits;
	} old = { counts->slots, counts->bits };
	PM_AUTO_FREE void *old_memory = counts->memory;
	PM_TRY(allocate(counts, old.bits + 1));
	const struct pm_place_queue queue = pm_place_queue_of(counts);
	PM_PLACE_COUNTS_EACH(slot, &old) {
		const uint64_t *key = slot->key;
		*find(counts, pm_place_home(&queue, key[0], key[1]), key[0], key[1]) = *slot;
	}
	return NULL;
}

static PM_ALWAYS_INLINE void add_waiting(struct pm_place_counts *counts, bool is_timed)
{
	const struct pm_waiting_count *end = counts->next;
	for (const struct pm_waiting_count *next = counts->waiting; next < end; next++) {
		uint64_t second = is_timed ? 0 : next->key[1];
		struct pm_place_count *slot = find(counts, next->home, next->key[0], second);
		if (PM_UNLIKELY(!slot->count)) {
			*slot = (struct pm_place_count){ { next->key[0], second } };
			counts->count += next->count != 0;
		}
		slot->count += next->count;
		if (is_timed)
			slot->first_ns = pm_earliest_ns(slot->first_ns, next->key[1]);
	}
	counts->next = counts->waiting;
}

struct pm_error *pm_place_counts_settle(struct pm_place_counts *counts)
{
	if (counts->is_timed)
		add_waiting(counts, true);
	else
		add_waiting(counts, false);
	/* A collision costs a mispredicted jump, so the slots stay sparse while they can grow. */
	bool is_crowded = 4 * counts->count > (size_t)1 << counts->bits;
	return is_crowded && counts->bits < MAX_BITS ? grow(counts) : NULL;
}

bool pm_place_counts_is_full(const struct pm_place_counts *counts)
{
	return 2 * counts->count > (size_t)1 << MAX_BITS;
}

void pm_place_counts_clear(struct pm_place_counts *counts)
{
	if (counts->count)
		memset(counts->slots, 0, sizeof(*counts->slots) << counts->bits);
	counts->count = 0;
}
