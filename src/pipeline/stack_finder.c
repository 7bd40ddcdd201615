#include "pipeline/stack_finder.h"

#include "base/parallel.h"

/* A marker and the first address. */
#define LEAF_WORDS 2
/* Fewer are resolved as fast as they are looked up. */
#define FEWEST_CALLERS 2

/** Whether the sample's stack follows from @out and its thread's mappings alone. */
static bool has_plain_chain(const struct pm_batch_entry *entry, struct pm_words *out)
{
	const struct pm_event *event = entry->record.event;
	return entry->event && !entry->activity && !entry->deferred.count &&
	       !entry->view->before_exec && !pm_event_samples(event, PM_SAMPLE_REGS_USER) &&
	       !(event->attr.branch_sample_type & PM_BRANCH_CALL_STACK) &&
	       pm_sample_chain(&entry->record, out) && out->count >= LEAF_WORDS + FEWEST_CALLERS &&
	       pm_words_at(out, 0) >= PM_CONTEXT_FIRST &&
	       pm_words_at(out, 0) != PM_CONTEXT_USER_DEFERRED &&
	       pm_words_at(out, 1) < PM_CONTEXT_FIRST;
}

static inline struct pm_wide_hash extend_key(struct pm_wide_hash key, uint64_t first,
					     uint64_t second)
{
	return (struct pm_wide_hash){ key.low + pm_hash_pair(first, second),
				      key.high + pm_hash_pair(second, first) };
}

static void foresee_dump(const struct pm_stack_finder *finder, struct pm_worker *worker,
			 const struct pm_batch_entry *entry)
{
	const struct pm_record *record = &entry->record;
	if (!entry->event || !pm_event_samples(record->event, PM_SAMPLE_STACK_USER) ||
	    !record->event->ip_at || record->size < record->event->fixed_size)
		return;
	struct pm_frame leaf;
	pm_resolver_place_coming(&worker->resolver, entry->view,
				 pm_load_u64(record->bytes + record->event->ip_at, record->swap),
				 &leaf);
	pm_locations_prefetch_leaf(&finder->locations, &leaf);
}

void pm_stack_finder_foresee(struct pm_stack_finder *finder, struct pm_worker *worker, size_t index)
{
	const struct pm_batch_entry *entry = &worker->batch.entries.items[index];
	struct pm_foreseen_chain *foreseen =
		&finder->foreseen[index % PM_COUNTOF(finder->foreseen)];
	struct pm_words chain;
	/* Another consumer may build the stack all the same, and would count its traits again. */
	foreseen->may_be_known = worker->work->stack_users == 1 && has_plain_chain(entry, &chain);
	if (!foreseen->may_be_known) {
		foresee_dump(finder, worker, entry);
		return;
	}
	struct pm_frame *first = &foreseen->first;
	enum pm_first_frame kind =
		pm_resolver_place_first(&worker->resolver, entry->view, &chain, first);
	foreseen->may_be_known = kind != PM_FIRST_IN_DATA;
	pm_locations_prefetch_leaf(&finder->locations, first);
	foreseen->key = extend_key(
		pm_hash_widely(chain.bytes + 8 * LEAF_WORDS, 8 * (chain.count - LEAF_WORDS)),
		entry->view->layout, pm_words_at(&chain, 0) << 32 | entry->record.event->index);
	struct pm_wide_hash with_leaf = extend_key(foreseen->key, first->vaddr, first->vaddr);
	pm_known_chains_prefetch(finder->known,
				 kind == PM_FIRST_MAY_BEAR ? with_leaf.high : foreseen->key.high);
}

/** The kernel's frames of a wait lie between its remark, which stays, and the user's. */
static size_t first_kept_caller(const struct pm_stack_finder *finder, const struct pm_stack *stack,
				size_t leaf)
{
	size_t first = leaf + 1;
	while (finder->drops_kernel_frames && pm_frame_is_remark(&stack->frames[0]) &&
	       first < stack->depth && pm_mode_is_kernel(stack->frames[first].mode))
		first++;
	return first;
}

static struct pm_error *find_truncated(struct pm_stack_finder *finder, uint32_t *out)
{
	struct pm_shared_profile *shared = finder->locations.shared;
	if (!finder->truncated_plus_one) {
		PM_TRY(PM_LOCKED(&shared->lock, pm_stack_profile_marker(shared->profile,
									PM_TRUNCATED_FRAME, out)));
		finder->truncated_plus_one = *out + 1;
	}
	*out = finder->truncated_plus_one - 1;
	return NULL;
}

static struct pm_error *resolve(struct pm_stack_finder *finder, const struct pm_item *item,
				struct pm_stack_row *row, bool *out_is_unmapped)
{
	const struct pm_stack *stack;
	PM_TRY(pm_item_stack(item, &stack));
	size_t leaf = finder->drops_kernel_frames ? pm_stack_kernel_depth(stack) : 0;
	row->leaf = PM_NO_LOCATION;
	if (leaf == stack->depth)
		return NULL;
	*out_is_unmapped = !stack->frames[0].module && !stack->frames[0].code;
	/* The leaf's slot is seldom in the CPU's cache: fetch it now, and use it last. */
	pm_locations_prefetch_leaf(&finder->locations, &stack->frames[leaf]);
	uint32_t *ids = pm_stack_buffer_next_list(finder->stacks);
	size_t first = first_kept_caller(finder, stack, leaf);
	size_t count = stack->depth - first;
	PM_TRY(pm_locations_of_callers(&finder->locations, stack->frames + first, count, ids));
	if (stack->end != PM_STACK_COMPLETE)
		PM_TRY(find_truncated(finder, &ids[count++]));
	row->callers = pm_stack_buffer_add_list(finder->stacks, count);
	return pm_locations_of_leaf(&finder->locations, &stack->frames[leaf], leaf == 0,
				    &row->leaf);
}

struct pm_error *pm_stack_finder_find(struct pm_stack_finder *finder, const struct pm_item *item,
				      struct pm_stack_row *row, bool *out_is_unmapped)
{
	struct pm_worker *worker = item->worker;
	struct pm_resolver *resolver = &worker->resolver;
	size_t index = (size_t)(worker->entry - worker->batch.entries.items);
	struct pm_foreseen_chain *foreseen =
		&finder->foreseen[index % PM_COUNTOF(finder->foreseen)];
	if (!foreseen->may_be_known)
		return resolve(finder, item, row, out_is_unmapped);
	struct pm_frame *leaf = &foreseen->first;
	struct pm_leaf_bearing bearing;
	PM_TRY(pm_resolver_leaf(resolver, leaf, &bearing));
	if (finder->drops_kernel_frames && pm_mode_is_kernel(leaf->mode))
		return resolve(finder, item, row, out_is_unmapped);
	struct pm_wide_hash key = foreseen->key;
	if (bearing.vaddr | bearing.sampled_vaddr)
		key = extend_key(key, bearing.vaddr, bearing.sampled_vaddr);
	key.low ^= pm_hash_u64(bearing.kind);
	struct pm_chain_answer answer;
	if (pm_known_chains_find(finder->known, key, item->sample->who.time_ns, &answer)) {
		finder->hits++;
		pm_resolver_count(resolver, answer.traits);
		row->callers = answer.callers;
		*out_is_unmapped = !leaf->module && !leaf->code;
		return pm_locations_of_leaf(&finder->locations, leaf, true, &row->leaf);
	}
	PM_TRY(resolve(finder, item, row, out_is_unmapped));
	finder->lessons[finder->lesson_count++] =
		(struct pm_chain_lesson){ key, { row->callers, resolver->traits, resolver->span } };
	return NULL;
}

struct pm_error *pm_stack_finder_learn(struct pm_stack_finder *finder)
{
	size_t count = finder->lesson_count;
	size_t hits = finder->hits;
	for (size_t i = 0; i < count; i++) {
		uint32_t *callers = &finder->lessons[i].answer.callers;
		*callers = pm_stack_buffer_list_id(finder->stacks, *callers);
	}
	finder->lessons_learned += count;
	finder->lesson_count = finder->hits = 0;
	return pm_known_chains_add(finder->known, finder->lessons, count, hits);
}
