#include "profile/stack_order.h"

/* Fewer entries than this are sorted by insertion. */
#define SMALL_GROUP 32
/* Groups that are still tied after this many words are left to `compare`. */
#define MAX_WORDS 64

struct entry {
	uint64_t word;
	uint32_t id;
};

struct sorting {
	const struct pm_stack_profile *profile;
	const struct pm_stack_order *order;
	/*
	 * Gives entries word @index of a key that agrees with `compare`, or returns false when none
	 * of their keys is that long. Sorting by words touches the tables far less often.
	 */
	bool (*set_words)(const struct sorting *sorting, struct entry *entries, size_t count,
			  size_t index);
	int (*compare)(const struct sorting *sorting, uint32_t a, uint32_t b);
};

static int compare_entries(const void *first, const void *second, void *context)
{
	const struct entry *a = first;
	const struct entry *b = second;
	const struct sorting *sorting = context;
	return sorting->compare(sorting, a->id, b->id);
}

static void sort_by_insertion(struct entry *entries, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct entry moved = entries[i];
		size_t place = i;
		for (; place && entries[place - 1].word > moved.word; place--)
			entries[place] = entries[place - 1];
		entries[place] = moved;
	}
}

/** A radix sort, from the highest eight bits in which the words differ. */
static void sort_by_word(struct entry *entries, struct entry *scratch, size_t count)
{
	if (count < SMALL_GROUP) {
		sort_by_insertion(entries, count);
		return;
	}
	uint64_t differences = 0;
	for (size_t i = 1; i < count; i++)
		differences |= entries[i].word ^ entries[0].word;
	if (!differences)
		return;
	int shift = PM_MAX(56 - __builtin_clzll(differences), 0);
	uint32_t places[257] = { 0 };
	for (size_t i = 0; i < count; i++)
		places[(uint8_t)(entries[i].word >> shift) + 1]++;
	for (size_t digit = 1; digit < 256; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++)
		scratch[places[(uint8_t)(entries[i].word >> shift)]++] = entries[i];
	memcpy(entries, scratch, count * sizeof(*entries));
	for (size_t digit = 0, start = 0; digit < 256; start = places[digit++]) {
		if (places[digit] - start > 1)
			sort_by_word(entries + start, scratch, places[digit] - start);
	}
}

/** Sorts entries whose keys agree in their first @index words. */
static void sort_group(struct sorting *sorting, struct entry *entries, struct entry *scratch,
		       size_t count, size_t index)
{
	if (!sorting->set_words || index == MAX_WORDS ||
	    !sorting->set_words(sorting, entries, count, index)) {
		pm_sort_with(entries, count, sizeof(*entries), compare_entries, sorting);
		return;
	}
	sort_by_word(entries, scratch, count);
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && entries[end].word == entries[start].word)
			end++;
		if (end - start > 1)
			sort_group(sorting, entries + start, scratch, end - start, index + 1);
	}
}

static struct pm_error *rank(struct sorting *sorting, size_t count, struct pm_ranking *out)
{
	PM_AUTO_FREE struct entry *entries = calloc(2 * count + 1, sizeof(*entries));
	out->ids = calloc(count + 1, sizeof(*out->ids));
	out->ranks = calloc(count + 1, sizeof(*out->ranks));
	PM_TRY_ALLOC(entries && out->ids && out->ranks);
	out->count = count;
	for (uint32_t id = 0; id < count; id++)
		entries[id].id = id;
	sort_group(sorting, entries, entries + count, count, 0);
	for (uint32_t i = 0; i < count; i++) {
		out->ids[i] = entries[i].id;
		out->ranks[entries[i].id] = i;
	}
	return NULL;
}

static int compare_strings(const struct pm_stack_profile *profile, uint32_t a, uint32_t b)
{
	return a == b ?
		       0 :
		       strcmp(pm_stack_profile_text(profile, a), pm_stack_profile_text(profile, b));
}

static int compare_events(const struct sorting *sorting, uint32_t first, uint32_t second)
{
	const struct pm_stack_event *a = &sorting->profile->events.items[first];
	const struct pm_stack_event *b = &sorting->profile->events.items[second];
	int order = PM_COMPARE(a->position, b->position);
	if (!order)
		order = compare_strings(sorting->profile, a->name, b->name);
	return order ? order : compare_strings(sorting->profile, a->unit, b->unit);
}

static int compare_modules(const struct sorting *sorting, uint32_t a, uint32_t b)
{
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

static bool set_location_words(const struct sorting *sorting, struct entry *entries, size_t count,
			       size_t index)
{
	for (size_t i = 0; index == 0 && i < count; i++) {
		const struct pm_location *location =
			pm_stack_profile_location_at(sorting->profile, entries[i].id);
		entries[i].word = (uint64_t)sorting->order->modules.ranks[location->module] << 32 |
				  PM_MIN(location->offset, UINT32_MAX);
	}
	return index == 0;
}

static int compare_locations(const struct sorting *sorting, uint32_t first, uint32_t second)
{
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

static int compare_label_sets(const struct sorting *sorting, uint32_t first, uint32_t second)
{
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

/** A word has the ranks of as many frames as fit in it, innermost first. */
static bool set_stack_words(const struct sorting *sorting, struct entry *entries, size_t count,
			    size_t index)
{
	const struct pm_ranking *locations = &sorting->order->locations;
	unsigned bits = 64 - (unsigned)__builtin_clzll(locations->count + 1);
	size_t width = 64 / bits;
	size_t first = index * width;
	uint64_t any = 0;
	for (size_t i = 0; i < count; i++) {
		if (i + 2 * PM_STACKS_AHEAD < count)
			__builtin_prefetch(&sorting->profile->stacks.keys
						    .items[entries[i + 2 * PM_STACKS_AHEAD].id]);
		size_t depth;
		const struct pm_stack_key *key;
		if (i + PM_STACKS_AHEAD < count) {
			key = pm_stack_profile_stack_at(sorting->profile,
							entries[i + PM_STACKS_AHEAD].id, &depth);
			__builtin_prefetch(&key->locations[PM_MIN(first, depth)]);
		}
		key = pm_stack_profile_stack_at(sorting->profile, entries[i].id, &depth);
		uint64_t word = 0;
		for (size_t at = first; at < first + width; at++)
			word = word << bits |
			       (at < depth ? locations->ranks[key->locations[at]] + 1 : 0);
		entries[i].word = word;
		any |= word;
	}
	return any != 0;
}

static int compare_stacks(const struct sorting *sorting, uint32_t first, uint32_t second)
{
	const struct pm_stack_order *ranked = sorting->order;
	size_t a_depth;
	size_t b_depth;
	const struct pm_stack_key *a = pm_stack_profile_stack_at(sorting->profile, first, &a_depth);
	const struct pm_stack_key *b =
		pm_stack_profile_stack_at(sorting->profile, second, &b_depth);
	for (size_t i = 0; i < a_depth && i < b_depth; i++) {
		if (a->locations[i] != b->locations[i])
			return PM_COMPARE(ranked->locations.ranks[a->locations[i]],
					  ranked->locations.ranks[b->locations[i]]);
	}
	int order = PM_COMPARE(a_depth, b_depth);
	if (!order)
		order = PM_COMPARE(ranked->label_sets.ranks[a->labels],
				   ranked->label_sets.ranks[b->labels]);
	return order ? order :
		       PM_COMPARE(ranked->events.ranks[a->event], ranked->events.ranks[b->event]);
}

struct pm_error *pm_stack_order_init(struct pm_stack_order *order,
				     const struct pm_stack_profile *profile)
{
	struct sorting sorting = { profile, order, NULL, compare_events };
	PM_TRY(rank(&sorting, profile->events.count, &order->events));
	sorting.compare = compare_modules;
	PM_TRY(rank(&sorting, profile->modules.modules.count, &order->modules));
	sorting.compare = compare_label_sets;
	PM_TRY(rank(&sorting, pm_interner_count(&profile->label_sets), &order->label_sets));
	sorting = (struct sorting){ profile, order, set_location_words, compare_locations };
	PM_TRY(rank(&sorting, profile->lines.count, &order->locations));
	sorting = (struct sorting){ profile, order, set_stack_words, compare_stacks };
	return rank(&sorting, profile->counts.count, &order->stacks);
}

void pm_stack_order_fini(struct pm_stack_order *order)
{
	struct pm_ranking *rankings[] = { &order->events, &order->modules, &order->locations,
					  &order->label_sets, &order->stacks };
	for (size_t i = 0; i < PM_COUNTOF(rankings); i++) {
		free(rankings[i]->ids);
		free(rankings[i]->ranks);
	}
}
