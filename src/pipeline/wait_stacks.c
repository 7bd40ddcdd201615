#include "pipeline/wait_stacks.h"

#include "base/hash.h"

#define MAX_KEPT_BYTES (128 * PM_MIB)
#define LONG_WAIT_NS (PM_NS_PER_SECOND / 10)
#define CLASSES_PER_DOUBLING 4
/* With the slack, a lender's wait is at most four times as long or as short. */
#define FARTHEST_CLASS (2 * CLASSES_PER_DOUBLING)
#define CLASSES_PER_ACTIVITY 1024
/* Taking a stack adds microseconds to a wait, which must not move it past the next class. */
#define SLACK_NS UINT64_C(30000)
#define RECENT_LENDERS 64

static size_t cost(const struct pm_record *record)
{
	return sizeof(struct pm_kept_sample) + sizeof(struct pm_block) + record->size;
}

void pm_kept_sample_clear(struct pm_kept_samples *all, struct pm_kept_sample *kept)
{
	if (!kept->block)
		return;
	all->bytes -= cost(&kept->record);
	pm_block_release(kept->block);
	pm_view_release(kept->view);
	*kept = (struct pm_kept_sample){ 0 };
}

struct pm_error *pm_kept_sample_set(struct pm_kept_samples *all, struct pm_kept_sample *kept,
				    const struct pm_record *record, struct pm_view *view)
{
	pm_kept_sample_clear(all, kept);
	if (all->bytes + cost(record) > MAX_KEPT_BYTES) {
		all->refused++;
		return NULL;
	}
	struct pm_block *block = pm_block_new(&all->pool, record->size);
	PM_TRY_ALLOC(block);
	*kept = (struct pm_kept_sample){ *record, block, view };
	kept->record.bytes = memcpy(block->bytes, record->bytes, record->size);
	view->references++;
	all->bytes += cost(record);
	return NULL;
}

/** The place of the highest bit and the two bits below it: a logarithm in quarters. */
static unsigned class_of(enum pm_activity activity, uint64_t length_ns)
{
	uint64_t length = length_ns + SLACK_NS;
	unsigned highest = 63 - (unsigned)__builtin_clzll(length);
	return activity * CLASSES_PER_ACTIVITY + highest * CLASSES_PER_DOUBLING +
	       (unsigned)(length >> (highest - 2)) % CLASSES_PER_DOUBLING;
}

static unsigned distance(const struct pm_lenders *lent, unsigned class)
{
	return PM_MAX(lent->class, class) - PM_MIN(lent->class, class);
}

static struct pm_lenders *nearest_class(struct pm_wait_stacks *stacks, unsigned class)
{
	struct pm_lenders *best = NULL;
	PM_VECTOR_EACH(lent, &stacks->lent) {
		if (distance(lent, class) < (best ? distance(best, class) : FARTHEST_CLASS + 1))
			best = lent;
	}
	return best;
}

/**
 * Draws among @class and its neighbours by their recent lenders. Where the sampled waits have moved
 * on to the next class, the few that stayed would otherwise stand for all the rest.
 */
static struct pm_lenders *draw_class(struct pm_wait_stacks *stacks, unsigned class)
{
	double sum = 0;
	PM_VECTOR_EACH(lent, &stacks->lent)
		sum += distance(lent, class) <= 1 ? lent->recent : 0;
	double drawn = sum * (double)(uint32_t)pm_hash_u64(++stacks->draws) / UINT32_MAX;
	PM_VECTOR_EACH(lent, &stacks->lent) {
		if (distance(lent, class) > 1)
			continue;
		drawn -= lent->recent;
		if (drawn < 0)
			return lent;
	}
	return nearest_class(stacks, class);
}

static const struct pm_kept_sample *borrow(struct pm_wait_stacks *stacks, unsigned class)
{
	struct pm_lenders *lent = draw_class(stacks, class);
	return lent ? &lent->samples[lent->borrowed++ % PM_MIN(lent->added, PM_LENDERS_PER_CLASS)] :
		      NULL;
}

const struct pm_kept_sample *pm_wait_stacks_find(struct pm_wait_stacks *stacks,
						 enum pm_activity activity, uint64_t length_ns)
{
	if (stacks->own.block)
		return &stacks->own;
	const struct pm_kept_sample *lender =
		length_ns < LONG_WAIT_NS ? borrow(stacks, class_of(activity, length_ns)) : NULL;
	/* A thread is preempted where it runs, so a sample of its CPU time is a fair guess. */
	if (!lender && activity == PM_PREEMPTED && stacks->running.block)
		return &stacks->running;
	return lender;
}

struct pm_error *pm_wait_stacks_lend(struct pm_kept_samples *all, struct pm_wait_stacks *stacks,
				     enum pm_activity activity, uint64_t length_ns)
{
	if (!stacks->own.block || length_ns >= LONG_WAIT_NS)
		return NULL;
	unsigned class = class_of(activity, length_ns);
	size_t at = 0;
	while (at < stacks->lent.count && stacks->lent.items[at].class != class)
		at++;
	if (at == stacks->lent.count)
		PM_TRY(PM_VECTOR_RESIZE(&stacks->lent, at + 1));
	struct pm_lenders *lenders = &stacks->lent.items[at];
	struct pm_kept_sample *oldest = &lenders->samples[lenders->added++ % PM_LENDERS_PER_CLASS];
	lenders->class = class;
	PM_VECTOR_EACH(lent, &stacks->lent)
		lent->recent -= lent->recent / RECENT_LENDERS;
	lenders->recent++;
	pm_kept_sample_clear(all, oldest);
	*oldest = stacks->own;
	stacks->own = (struct pm_kept_sample){ 0 };
	return NULL;
}

void pm_wait_stacks_clear(struct pm_kept_samples *all, struct pm_wait_stacks *stacks)
{
	pm_kept_sample_clear(all, &stacks->own);
	pm_kept_sample_clear(all, &stacks->running);
	PM_VECTOR_EACH(lent, &stacks->lent) {
		for (size_t i = 0; i < PM_LENDERS_PER_CLASS; i++)
			pm_kept_sample_clear(all, &lent->samples[i]);
	}
	PM_VECTOR_FINI(&stacks->lent);
}
