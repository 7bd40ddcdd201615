#include "pipeline/wait_stacks.h"

#define MAX_KEPT_BYTES (128 * PM_MIB)
#define LONG_WAIT_NS (PM_NS_PER_SECOND / 10)
#define CLASSES_PER_DOUBLING 4
/* A lender's wait is at most four times as long or as short. */
#define FARTHEST_CLASS (2 * CLASSES_PER_DOUBLING)
#define CLASSES_PER_ACTIVITY 1024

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
	uint64_t length = PM_MAX(length_ns, CLASSES_PER_DOUBLING);
	unsigned highest = 63 - (unsigned)__builtin_clzll(length);
	return activity * CLASSES_PER_ACTIVITY + highest * CLASSES_PER_DOUBLING +
	       (unsigned)(length >> (highest - 2)) % CLASSES_PER_DOUBLING;
}

static const struct pm_kept_sample *nearest_lender(struct pm_wait_stacks *stacks, unsigned class)
{
	struct pm_lenders *best = NULL;
	unsigned best_distance = FARTHEST_CLASS + 1;
	PM_VECTOR_EACH(lent, &stacks->lent) {
		unsigned distance = PM_MAX(lent->class, class) - PM_MIN(lent->class, class);
		if (distance < best_distance) {
			best = lent;
			best_distance = distance;
		}
	}
	return best ? &best->samples[best->borrowed++ % PM_MIN(best->added, PM_LENDERS_PER_CLASS)] :
		      NULL;
}

const struct pm_kept_sample *pm_wait_stacks_find(struct pm_wait_stacks *stacks,
						 enum pm_activity activity, uint64_t length_ns)
{
	if (stacks->own.block)
		return &stacks->own;
	const struct pm_kept_sample *lender =
		length_ns < LONG_WAIT_NS ? nearest_lender(stacks, class_of(activity, length_ns)) :
					   NULL;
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
