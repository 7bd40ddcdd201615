#include "profile/stack_order.h"

/* Nearly all lists of callers differ within this much. */
#define FETCHED_KEY_BYTES 256

struct sorting {
	const struct pm_stack_profile *profile;
	const struct pm_stack_order *order;
	const struct pm_ranking *lists;
};

static int compare_strings(const struct pm_stack_profile *profile, uint32_t a, uint32_t b)
{
	return a == b ?
		       0 :
		       strcmp(pm_stack_profile_text(profile, a), pm_stack_profile_text(profile, b));
}

static int compare_events(const void *context, uint32_t first, uint32_t second)
{
	const struct sorting *sorting = context;
	const struct pm_stack_event *a = &sorting->profile->events.items[first];
	const struct pm_stack_event *b = &sorting->profile->events.items[second];
	int order = PM_COMPARE(a->position, b->position);
	if (!order)
		order = compare_strings(sorting->profile, a->name, b->name);
	return order ? order : compare_strings(sorting->profile, a->unit, b->unit);
}

static int compare_modules(const void *context, uint32_t a, uint32_t b)
{
	const struct sorting *sorting = context;
	const struct pm_stack_profile *profile = sorting->profile;
	int order =
		PM_COMPARE(profile->program_samples.items[b], profile->program_samples.items[a]);
	return order ? order :
		       pm_module_compare(pm_stack_profile_module_at(profile, a),
					 pm_stack_profile_module_at(profile, b));
}

static int compare_lines(const struct pm_stack_profile *profile, const struct pm_line *a,
			 const struct pm_line *b)
{
	const struct pm_function *first = pm_stack_profile_function_at(profile, a->function);
	const struct pm_function *second = pm_stack_profile_function_at(profile, b->function);
	int order = compare_strings(profile, first->name, second->name);
	if (!order)
		order = compare_strings(profile, first->system_name, second->system_name);
	if (!order)
		order = compare_strings(profile, first->file, second->file);
	if (!order)
		order = PM_COMPARE(first->start_line, second->start_line);
	if (!order)
		order = PM_COMPARE(a->line, b->line);
	return order ? order : PM_COMPARE(a->column, b->column);
}

static void set_location_words(const void *context, struct pm_ranked *entries, size_t count,
			       size_t index)
{
	const struct sorting *sorting = context;
	for (size_t i = 0; i < count; i++) {
		const struct pm_location *location =
			pm_stack_profile_location_at(sorting->profile, entries[i].id);
		uint64_t module = sorting->order->modules.ranks[location->module];
		entries[i].word = index ? 0 : module << 32 | PM_MIN(location->offset, UINT32_MAX);
	}
}

static int compare_locations(const void *context, uint32_t first, uint32_t second)
{
	const struct sorting *sorting = context;
	const struct pm_stack_profile *profile = sorting->profile;
	const struct pm_location *a = pm_stack_profile_location_at(profile, first);
	const struct pm_location *b = pm_stack_profile_location_at(profile, second);
	size_t a_count;
	size_t b_count;
	const struct pm_line *a_lines = pm_stack_profile_lines_of(profile, first, &a_count);
	const struct pm_line *b_lines = pm_stack_profile_lines_of(profile, second, &b_count);
	int order = PM_COMPARE(a->offset, b->offset);
	if (!order)
		order = PM_COMPARE(a_count, b_count);
	for (size_t i = 0; !order && i < a_count; i++)
		order = compare_lines(profile, &a_lines[i], &b_lines[i]);
	return order ? order : PM_COMPARE(a->given_lines != 0, b->given_lines != 0);
}

static int compare_label_sets(const void *context, uint32_t first, uint32_t second)
{
	const struct sorting *sorting = context;
	const struct pm_stack_profile *profile = sorting->profile;
	size_t a_count;
	size_t b_count;
	const struct pm_label *a = pm_stack_profile_labels_at(profile, first, &a_count);
	const struct pm_label *b = pm_stack_profile_labels_at(profile, second, &b_count);
	int order = PM_COMPARE(a_count, b_count);
	for (size_t i = 0; !order && i < a_count; i++) {
		order = compare_strings(profile, a[i].key, b[i].key);
		if (!order)
			order = compare_strings(profile, a[i].text, b[i].text);
		if (!order)
			order = compare_strings(profile, a[i].unit, b[i].unit);
		if (!order)
			order = PM_COMPARE(a[i].is_number, b[i].is_number);
		if (!order)
			order = PM_COMPARE(a[i].number, b[i].number);
	}
	return order;
}

/** Only the first words are set in the order in which the lists lie. */
static PM_ALWAYS_INLINE void fetch_ahead(const struct pm_stack_profile *profile,
					 const struct pm_ranked *entries, size_t left, size_t frame)
{
	const struct pm_interned *keys = profile->caller_lists.items;
	if (left > 4 * PM_STACKS_AHEAD && entries[4 * PM_STACKS_AHEAD].needs_word)
		pm_prefetch(&keys[entries[4 * PM_STACKS_AHEAD].id]);
	if (left > 2 * PM_STACKS_AHEAD && entries[2 * PM_STACKS_AHEAD].needs_word) {
		const struct pm_interned *soon = &keys[entries[2 * PM_STACKS_AHEAD].id];
		pm_prefetch_bytes(soon->bytes, PM_MIN(soon->size, frame ? FETCHED_KEY_BYTES : 0));
	}
}

static unsigned bits_for(size_t count)
{
	return 64 - (unsigned)__builtin_clzll(count | 1);
}

/** A word has the ranks of as many frames as fit in it, innermost first. */
static void set_list_words(const void *context, struct pm_ranked *entries, size_t count,
			   size_t index)
{
	const struct sorting *sorting = context;
	const uint32_t *ranks = sorting->order->locations.ranks;
	unsigned bits = bits_for(sorting->order->locations.count);
	size_t width = 64 / bits;
	size_t first = index * width;
	for (size_t i = 0; i < count; i++) {
		fetch_ahead(sorting->profile, entries + i, count - i, first);
		if (!entries[i].needs_word)
			continue;
		size_t depth;
		const uint32_t *callers =
			pm_stack_profile_callers_at(sorting->profile, entries[i].id, &depth);
		uint64_t word = 0;
		for (size_t at = first; at < first + width; at++)
			word = word << bits | (at < depth ? ranks[callers[at]] + 1 : 0);
		entries[i].word = word;
	}
}

static int compare_lists(const void *context, uint32_t first, uint32_t second)
{
	const struct sorting *sorting = context;
	const uint32_t *ranks = sorting->order->locations.ranks;
	size_t a_depth;
	size_t b_depth;
	const uint32_t *a = pm_stack_profile_callers_at(sorting->profile, first, &a_depth);
	const uint32_t *b = pm_stack_profile_callers_at(sorting->profile, second, &b_depth);
	for (size_t i = 0; i < a_depth && i < b_depth; i++) {
		if (a[i] != b[i])
			return PM_COMPARE(ranks[a[i]], ranks[b[i]]);
	}
	return PM_COMPARE(a_depth, b_depth);
}

static inline uint64_t rank_of_frames(const struct sorting *sorting, const struct pm_stack_row *row)
{
	uint64_t leaf =
		row->leaf == PM_NO_LOCATION ? 0 : sorting->order->locations.ranks[row->leaf] + 1;
	return leaf * sorting->lists->count + sorting->lists->ranks[row->callers];
}

static inline uint64_t rank_of_context(const struct pm_stack_order *order,
				       const struct pm_stack_row *row)
{
	return order->label_sets.ranks[row->labels] * (uint64_t)order->events.count +
	       order->events.ranks[row->event];
}

/** How far a stack's frames are shifted in its word, or 0 if there is no room for the rest. */
static unsigned context_bits(const struct sorting *sorting)
{
	const struct pm_stack_order *order = sorting->order;
	unsigned bits = bits_for(order->label_sets.count) + bits_for(order->events.count);
	return bits_for(order->locations.count) + bits_for(sorting->lists->count) + bits <= 64 ?
		       bits :
		       0;
}

static void set_stack_words(const void *context, struct pm_ranked *entries, size_t count,
			    size_t index)
{
	const struct sorting *sorting = context;
	unsigned bits = context_bits(sorting);
	for (struct pm_ranked *entry = entries; entry < entries + count; entry++) {
		const struct pm_stack_row *row = &sorting->profile->stacks.items[entry->id];
		entry->word = index ? 0 : rank_of_frames(sorting, row) << bits;
		if (bits)
			entry->word |= rank_of_context(sorting->order, row);
	}
}

static int compare_contexts(const void *context, uint32_t a, uint32_t b)
{
	const struct sorting *sorting = context;
	const struct pm_stack_row *rows = sorting->profile->stacks.items;
	return PM_COMPARE(rank_of_context(sorting->order, &rows[a]),
			  rank_of_context(sorting->order, &rows[b]));
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

struct pm_error *pm_stack_order_init(struct pm_stack_order *order,
				     const struct pm_stack_profile *profile, unsigned jobs)
{
	PM_VECTOR_EACH(comment, &profile->comments.keys)
		PM_TRY(PM_VECTOR_PUSH(&order->comments, comment->bytes));
	PM_VECTOR_SORT(&order->comments, compare_texts);
	PM_SCOPED(pm_ranking) lists = { 0 };
	const struct sorting sorting = { profile, order, &lists };
	struct pm_ranking_key key = { &sorting, NULL, compare_events };
	PM_TRY(pm_ranking_init(&order->events, &key, profile->events.count, 1));
	key.compare = compare_modules;
	PM_TRY(pm_ranking_init(&order->modules, &key, profile->modules.modules.count, 1));
	key.compare = compare_label_sets;
	PM_TRY(pm_ranking_init(&order->label_sets, &key, pm_interner_count(&profile->label_sets),
			       1));
	key = (struct pm_ranking_key){ &sorting, set_location_words, compare_locations };
	PM_TRY(pm_ranking_init(&order->locations, &key, profile->lines.count, jobs));
	key = (struct pm_ranking_key){ &sorting, set_list_words, compare_lists };
	PM_TRY(pm_ranking_init(&lists, &key, profile->caller_lists.count, jobs));
	key = (struct pm_ranking_key){ &sorting, set_stack_words,
				       context_bits(&sorting) ? NULL : compare_contexts,
				       .omits_ranks = true };
	return pm_ranking_init(&order->stacks, &key, profile->counts.count, jobs);
}

void pm_stack_order_fini(struct pm_stack_order *order)
{
	struct pm_ranking *rankings[] = { &order->events, &order->modules, &order->locations,
					  &order->label_sets, &order->stacks };
	for (size_t i = 0; i < PM_COUNTOF(rankings); i++)
		pm_ranking_fini(rankings[i]);
	PM_VECTOR_FINI(&order->comments);
}
