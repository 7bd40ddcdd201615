#include "perfdata/sorter.h"

#include "base/bisect.h"

void pm_sorter_init(struct pm_sorter *sorter, const struct pm_header *header,
		    struct pm_block_pool *pool, uint64_t limit_bytes)
{
	*sorter = (struct pm_sorter){
		.store = { .header = header, .pool = pool, .scratch_fd = -1 },
		.limit_bytes = limit_bytes,
	};
}

void pm_sorter_fini(struct pm_sorter *sorter)
{
	pm_run_free(&sorter->store, sorter->open);
	PM_VECTOR_EACH(entry, &sorter->heap)
		pm_run_free(&sorter->store, entry->run);
	PM_VECTOR_FINI(&sorter->heap);
	pm_run_store_fini(&sorter->store);
}

static bool is_earlier(const struct pm_sorter_entry *a, const struct pm_sorter_entry *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->sequence < b->sequence;
}

static void sift_up(struct pm_sorter *sorter)
{
	struct pm_sorter_entry *heap = sorter->heap.items;
	size_t at = sorter->heap.count - 1;
	struct pm_sorter_entry moving = heap[at];
	for (; at && is_earlier(&moving, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = moving;
}

static inline void sift_down(struct pm_sorter *sorter, struct pm_sorter_entry moving)
{
	struct pm_sorter_entry *heap = sorter->heap.items;
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < sorter->heap.count; at = child) {
		child += child + 1 < sorter->heap.count &&
			 is_earlier(&heap[child + 1], &heap[child]);
		if (!is_earlier(&heap[child], &moving))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

/** Puts the open run, which is sealed, on the heap. */
static struct pm_error *push_open_run(struct pm_sorter *sorter)
{
	struct pm_run *run = sorter->open;
	/* perf gives off-CPU sums a time in the far future, which must release no record early. */
	size_t real = PM_COUNT_UP_TO(run->keys.items, run->keys.count, time_ns,
				     PM_FIRST_FAKE_TIME_NS - 1);
	if (real)
		sorter->newest_ns = PM_MAX(sorter->newest_ns, run->keys.items[real - 1].time_ns);
	/* Half of the limit is kept for the evicted runs that must be resident at the same time. */
	if (sorter->store.resident_bytes > sorter->limit_bytes / 2)
		PM_TRY(pm_run_evict(&sorter->store, run));
	PM_TRY(PM_VECTOR_PUSH(
		&sorter->heap,
		(struct pm_sorter_entry){ run->next_time_ns, sorter->runs_sealed++, run }));
	sorter->open = NULL;
	sift_up(sorter);
	return NULL;
}

static struct pm_error *seal_open_run(struct pm_sorter *sorter)
{
	if (!sorter->open)
		return NULL;
	PM_TRY(pm_run_seal(&sorter->store, sorter->open));
	return push_open_run(sorter);
}

struct pm_error *pm_sorter_add_run(struct pm_sorter *sorter, struct pm_run *run)
{
	struct pm_error *error = seal_open_run(sorter);
	if (error) {
		pm_run_free(&sorter->store, run);
		return error;
	}
	sorter->open = run;
	return push_open_run(sorter);
}

struct pm_error *pm_sorter_add(struct pm_sorter *sorter, const struct pm_record *record,
			       struct pm_block *block, int fd)
{
	if (PM_UNLIKELY(!sorter->open || !pm_run_continues(sorter->open, record, block))) {
		PM_TRY(seal_open_run(sorter));
		PM_TRY(pm_run_new(&sorter->store, record, block, fd, &sorter->open));
	}
	return pm_run_append(sorter->open, record);
}

struct pm_error *pm_sorter_end_round(struct pm_sorter *sorter)
{
	PM_TRY(seal_open_run(sorter));
	sorter->release_ns = sorter->newest_at_marker_ns;
	sorter->newest_at_marker_ns = sorter->newest_ns;
	return NULL;
}

struct pm_error *pm_sorter_end_input(struct pm_sorter *sorter)
{
	sorter->release_ns = UINT64_MAX;
	return seal_open_run(sorter);
}

/** Moves the top run on, now that the record it lent is no longer in use. */
static struct pm_error *advance(struct pm_sorter *sorter)
{
	struct pm_sorter_entry top = sorter->heap.items[0];
	sorter->has_lent = false;
	if (top.run->taken == top.run->count) {
		pm_run_free(&sorter->store, top.run);
		if (--sorter->heap.count)
			sift_down(sorter, sorter->heap.items[sorter->heap.count]);
		return NULL;
	}
	top.time_ns = top.run->next_time_ns;
	sift_down(sorter, top);
	return top.run->next_key == top.run->keys.count ? pm_run_evict(&sorter->store, top.run) :
							  NULL;
}

static int compare_entries(const void *left, const void *right)
{
	return is_earlier(left, right) ? -1 : is_earlier(right, left);
}

struct pm_error *pm_sorter_list_evicted(struct pm_sorter *sorter, pm_run_list *out)
{
	PM_VECTOR_SORT(&sorter->heap, compare_entries); /* which leaves it a heap */
	PM_VECTOR_EACH(entry, &sorter->heap) {
		if (!entry->run->block && !entry->run->taken)
			PM_TRY(PM_VECTOR_PUSH(out, entry->run));
	}
	return NULL;
}

struct pm_error *pm_sorter_peek(struct pm_sorter *sorter, struct pm_run **out)
{
	if (sorter->has_lent)
		PM_TRY(advance(sorter));
	bool has_one = sorter->heap.count && sorter->heap.items[0].time_ns <= sorter->release_ns;
	*out = has_one ? sorter->heap.items[0].run : NULL;
	return NULL;
}

/** The latest time up to which the top run's records come before all others. */
static uint64_t end_of_lead(const struct pm_sorter *sorter)
{
	const struct pm_sorter_entry *heap = sorter->heap.items;
	uint64_t last_ns = sorter->release_ns;
	for (size_t child = 1; child <= 2 && child < sorter->heap.count; child++)
		last_ns = PM_MIN(last_ns,
				 heap[child].time_ns - (heap[child].sequence < heap[0].sequence));
	return last_ns;
}

struct pm_error *pm_sorter_take(struct pm_sorter *sorter, struct pm_run_entry *out)
{
	struct pm_run *run = sorter->heap.items[0].run;
	if (PM_UNLIKELY(!run->block)) {
		/* When too many runs overlap in time, each gets a share and is read repeatedly. */
		uint64_t share = PM_MAX(sorter->limit_bytes / sorter->heap.count, 4 * PM_KIB);
		PM_TRY(pm_run_load(&sorter->store, run,
				   pm_sorter_is_crowded(sorter) ? share : UINT64_MAX));
	}
	*out = (struct pm_run_entry){ run, run->keys.items + run->next_key };
	pm_run_take(run, 1);
	sorter->has_lent = true;
	return NULL;
}

size_t pm_sorter_take_samples(struct pm_sorter *sorter, size_t limit, struct pm_run_entry *out)
{
	size_t count = 0;
	while (count < limit) {
		struct pm_sorter_entry top = sorter->heap.items[0];
		struct pm_run *run = top.run;
		if (top.time_ns > sorter->release_ns || run->is_promised || !run->block)
			break;
		const struct pm_run_key *first = run->keys.items + run->next_key;
		const struct pm_run_key *end =
			first + PM_MIN(limit - count, run->keys.count - run->next_key);
		const struct pm_run_key *key = first;
		if (!key->is_plain)
			break;
		uint64_t last_ns = end_of_lead(sorter);
		do
			out[count++] = (struct pm_run_entry){ run, key++ };
		while (key < end && key->time_ns <= last_ns && key->is_plain);
		pm_run_take(run, (size_t)(key - first));
		/* Its keys must stay until the next peek. */
		if ((sorter->has_lent = run->next_key == run->keys.count))
			break;
		top.time_ns = run->next_time_ns;
		sift_down(sorter, top);
	}
	return count;
}
